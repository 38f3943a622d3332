"""The functions and classes that an advisory names."""

from stage_runner.reachability.flow.program import Package
from stage_runner.reachability.locating.outline import Definition
from stage_runner.reachability.locating.usage import defined_as
from stage_runner.reachability.locating.wording import Wording

MAX_NAMESAKES = 3
MAX_OVERRIDES = 12  # of a name that is no plain word


def named_code(wording: Wording, installed: Package) -> list[Definition]:
    named = []
    qualifiers = {name for path in wording.paths for name in path.split(".")[:-1]}
    for name in sorted(wording.names):
        found = [each for each in defined_as(installed, name, 40) if wording.points_at(each)]
        # `a.b` means the b in a.
        holders = {path.split(".")[-2].lower() for path in wording.paths if path.endswith(f".{name}")}
        inside = [each for each in found if each.owner.lower() in holders] or [
            each for each in found if not each.owner and holders & set(each.source.module.lower().split("."))
        ]
        found = inside or [each for each in found if each.owner in wording.names] or found
        most = MAX_OVERRIDES if "_" in name.strip("_") else MAX_NAMESAKES
        if len(found) > most:
            found = [each for each in found if not each.owner]
        if len(found) <= most and (name not in qualifiers or name in wording.paths):
            named += [each for each in found if not each.short_name.endswith(("Error", "Exception", "Warning"))]
    return named
