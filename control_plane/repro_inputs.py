"""What a `repro` task takes from its finding."""

from control_plane.settings import Settings
from control_plane.store import findings, tasks
from control_plane.store.database import Store
from stage_runner.contracts.task import TaskSpec

HOW_IT_WAS_BUILT = ("build_command", "dependency_prefix", "image")


def complete(spec: TaskSpec, store: Store, settings: Settings) -> TaskSpec:
    """It belongs to the finding's repository, and is built as the task that found it was, unless it says otherwise."""
    with store.read() as connection:
        finding = findings.get(connection, spec.finding or "", spec.repository)
        finders = tasks.of_job(connection, finding.last_job_id)  # none, if that task was pruned
    build = {name: getattr(spec, name) or row.spec[name] for row in finders for name in HOW_IT_WAS_BUILT}
    return spec.model_copy(update=build | {"repository": finding.repository, "finding": finding.id})
