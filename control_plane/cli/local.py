"""A control plane inside the CLI's own process. It drives the tasks that it is given, and no others."""

import threading
import time
from typing import TYPE_CHECKING

from control_plane.service import Service
from control_plane.settings import Settings
from control_plane.store import tasks
from control_plane.store.leases import Holder
from control_plane.views import JobView
from stage_runner.contracts.base import ProblemError

if TYPE_CHECKING:
    from control_plane.scheduler import Scheduler

PATIENCE_SECONDS = 60


class LocalClient(Service):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._scheduler: Scheduler | None = None
        self._starting = threading.Lock()
        tasks.stop_abandoned(self.store)

    def get(self, job_id: str) -> JobView:
        if self._scheduler and (trouble := self._scheduler.trouble):
            since, problem = trouble
            if problem.code == "disk_full" or time.monotonic() - since > PATIENCE_SECONDS:
                raise ProblemError(problem.code, problem.message, f"{problem.remedy} Then: harrow resume {job_id}")
        tasks.stop_abandoned(self.store)  # the task being followed may be another CLI's
        return super().get(job_id)

    def artifacts_url(self, job_id: str) -> None:
        return None

    def close(self) -> None:
        if self._scheduler:
            self._scheduler.close()
        super().close()

    def _own_holder(self) -> Holder:
        from control_plane.scheduler import Scheduler

        with self._starting:
            if self._scheduler is None:
                scheduler = Scheduler(self.store, self.settings, foreground=True)
                scheduler.start()
                self._scheduler = scheduler
        return self._scheduler.holder
