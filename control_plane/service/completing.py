"""From a job as it was given to all that it asks for, in the same way for the CLI, the API and MCP."""

from control_plane.kinds import KINDS, fields_of_others
from control_plane.settings import Budgets, Settings
from control_plane.store.database import Store
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.task import TaskSpec


def completed(given: TaskSpec, store: Store, settings: Settings, budgets: Budgets) -> TaskSpec:
    check_fields(given)
    kind = KINDS[given.kind]
    defaults = budgets if kind.is_time_limited else budgets.model_copy(update={"total_time_budget": 0})
    spec = given.model_copy(update=defaults.model_dump(exclude=given.model_fields_set))
    return kind.complete(spec, store, settings) if kind.complete else spec


def check_fields(spec: TaskSpec) -> None:
    """A job that forgets its `kind` must not quietly be fuzzed."""
    chosen, foreign = spec.model_dump(exclude_defaults=True), fields_of_others(spec.kind)
    if name := next((name for name in chosen if name in foreign), None):
        remedy = f'Leave it out, or set "kind": "{foreign[name]}".'
        raise ProblemError("bad_task", f"A job of kind {spec.kind} takes no `{name}`.", remedy)
    if (needs := KINDS[spec.kind].needs) and chosen.keys().isdisjoint(needs):
        raise ProblemError("bad_task", f"A job of kind {spec.kind} needs `{'` or `'.join(needs)}`.")
