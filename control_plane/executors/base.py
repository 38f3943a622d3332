"""What the scheduler needs of a place where stages run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from stage_runner.contracts.base import Problem
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.livepatch import LivepatchFolder, kernel_cache_access
from stage_runner.contracts.stage import StageRequest


@dataclass(frozen=True)
class Launch:
    """One try at one stage. Its request.json is already in `folder.stage(request)`."""

    request: StageRequest
    folder: TaskFolder
    log: Path  # outside the task's folder; the executor appends the stage's output here
    retry: int = 0  # grows after a fault or a stop, and stays the same when another replica takes over
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)  # environment; empty in class `execute`

    @property
    def kernel_cache(self) -> Path | None:
        """Mounted beside the task's folder, for the stages that need a Debian kernel."""
        needed = kernel_cache_access(self.request.spec, self.request.stage)
        return LivepatchFolder(self.folder.root).kernel_cache if needed else None

    @property
    def writes_kernel_cache(self) -> bool:
        return kernel_cache_access(self.request.spec, self.request.stage) == "write"


@dataclass(frozen=True)
class Observation:
    """`exited` says only that the process is gone: the scheduler looks for result.json itself."""

    state: Literal["waiting", "running", "exited"]
    problem: Problem | None = None  # why it waits, or why it ended abnormally
    retryable: bool = False


class Executor(Protocol):
    def open(self, wake: Callable[[], None]) -> None:
        """Check that stages can run safely here, or raise ProblemError. Call `wake` when one may have changed."""

    def hindrance(self) -> Problem | None:
        """What keeps all stages from running, as far as is known now."""

    def start(self, launch: Launch) -> None:
        """Start the stage, or adopt it if it already runs. Does not wait for it."""

    def observe(self, launch: Launch) -> Observation:
        """Cheap enough to call for every running stage on every tick. A ProblemError ends the task, resumably."""

    def release(self, launch: Launch) -> None:
        """The scheduler is done with this try: end it if it still runs, and clean up after it."""

    def stop(self, task_id: str) -> bool:
        """End the task's stages. True once all are gone; called again until then."""

    def abandon(self, task_id: str) -> None:
        """The task's lease is lost. Forget its stages, and end only those that the next holder cannot adopt."""

    def close(self) -> None:
        """Abandon every task."""
