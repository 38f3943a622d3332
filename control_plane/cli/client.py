"""What the commands need of a control plane, be it in this process or behind HTTP."""

from collections.abc import Sequence
from typing import Literal, Protocol

from control_plane.views import (
    FindingFilter,
    FindingPage,
    FindingView,
    JobView,
    LogChunk,
    PruneReport,
    TaskFilter,
    TaskPage,
)
from stage_runner.contracts.task import TaskSpec


class Client(Protocol):
    """Failures are ProblemErrors. Ids may be abbreviated."""

    def submit(self, specs: Sequence[TaskSpec]) -> JobView:
        """`code_url` may be an absolute path on this machine."""

    def get(self, job_id: str) -> JobView: ...

    def tasks(self, where: TaskFilter, cursor: str | None = None, limit: int = 50) -> TaskPage: ...

    def stop(self, job_id: str) -> JobView: ...

    def resume(self, job_id: str) -> JobView: ...

    def log(self, job_id: str, stage: str, offset: int = 0) -> LogChunk: ...

    def read_file(self, job_id: str, path: str, offset: int, limit: int) -> bytes:
        """At most `limit` bytes of a file in the task's folder."""

    def prune(self, older_than_seconds: float, dry_run: bool = False) -> PruneReport: ...

    def findings(self, where: FindingFilter, cursor: str | None = None, limit: int = 50) -> FindingPage: ...

    def finding(self, finding_id: str) -> FindingView: ...

    def set_finding(self, finding_id: str, status: Literal["open", "dismissed"], reason: str = "") -> FindingView: ...

    def artifacts_url(self, job_id: str) -> str | None:
        """None where the task's folder is on this machine."""

    def close(self) -> None: ...
