"""Narrowing the calls to those that a repository's harrow.toml asks for."""

from stage_runner.project_file import NAME, ProjectFile, matching_names
from stage_runner.synthesis.calls import Catalog


def select_functions(catalog: Catalog, project: ProjectFile) -> None:
    names = {function.name for function in catalog.api.functions}
    excluded = matching_names("exclude_functions", project.exclude_functions, names)
    catalog.leave_out(
        [call for call in catalog.calls.values() if call.function.name in excluded], f"{NAME} excludes it"
    )
    if included := matching_names("include_functions", project.include_functions, names):
        calls = list(catalog.calls.values())
        kept = {call for call in calls if call.function.name in included}
        made = {kind for call in kept if not call.needs for kind in call.makes}
        # Those that make and destroy their objects come along; a maker that needs one of the same sort adds nothing.
        while (
            helpers := {
                call
                for kind in {kind for each in kept for kind in (*each.needs, *each.makes)}
                for call in calls
                if (kind in call.needs and catalog.types.destroys(call.function))
                or (kind in {*call.makes} - {*call.needs} - made and any(kind in each.needs for each in kept))
            }
            - kept
        ):
            kept |= helpers
        catalog.leave_out([call for call in calls if call not in kept], f"{NAME} does not include it")
