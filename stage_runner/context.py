"""What a running stage knows of its task."""

import time
from dataclasses import dataclass, field

from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.stage import StageProgress, StageRequest
from stage_runner.documents import save


@dataclass(frozen=True)
class StageContext:
    folder: TaskFolder
    request: StageRequest
    started: float = field(default_factory=time.monotonic)

    @property
    def seconds_left(self) -> float:
        return self.request.seconds - (time.monotonic() - self.started)

    def report(self, progress: StageProgress) -> None:
        save(self.folder.stage(self.request) / "progress.json", progress)
