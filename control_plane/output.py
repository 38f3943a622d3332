"""The layout of the output folder."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from stage_runner.contracts.base import Problem
from stage_runner.contracts.folder import TaskFolder

UPLOAD = re.compile(r"upload:([\w-]{1,64})", re.ASCII)  # how a job names one


@dataclass(frozen=True)
class OutputFolder:
    root: Path

    @property
    def uploads(self) -> Path:
        return self.root / "_uploads"

    def upload(self, upload_id: str) -> Path | None:
        return next((self.uploads / upload_id).glob("*"), None)

    def task(self, folder_name: str) -> TaskFolder:
        return TaskFolder(self.root / folder_name)

    def records(self, task_id: str) -> Path:
        """No stage can see this folder."""
        return self.root / "_k8s_jobs" / task_id

    def record(self, task_id: str, stage_key: str, suffix: str) -> Path:
        return self.records(task_id) / f"stage-{stage_key}.{suffix}"

    def is_full(self) -> bool:
        """Nearly full counts too, since a failed write often removes its partial file."""
        usage = shutil.disk_usage(self.root)
        return usage.free < min(64 << 20, usage.total // 50)

    def disk_full(self) -> Problem:
        return Problem(
            code="disk_full",
            message=f"The volume that holds {self.root} is full.",
            remedy="Free some space (`harrow prune` removes old tasks), then resume the task.",
        )
