"""A control plane inside the CLI's own process. It drives the task that it is given, and no other."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from control_plane.service import Service
from control_plane.settings import Settings
from control_plane.store import tasks
from control_plane.store.leases import Holder
from control_plane.views import JobView
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.task import TaskSpec

if TYPE_CHECKING:
    from control_plane.scheduler import Scheduler

PATIENCE_SECONDS = 60


class LocalClient(Service):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._scheduler: Scheduler | None = None
        tasks.stop_abandoned(self.store)

    def submit(
        self,
        specs: Sequence[TaskSpec],
        idempotency_key: str | None = None,
        private_hosts: list[str] | None = None,
        holder: Holder | None = None,
    ) -> JobView:
        if self.settings.executor == "local" and any(spec.image for spec in specs):
            raise ProblemError("bad_option", "--image needs the Kubernetes executor.", "Use --prefix on this machine.")
        return super().submit(specs, idempotency_key, private_hosts, holder or self._holder())

    def resume(self, job_id: str, holder: Holder | None = None) -> JobView:
        return super().resume(job_id, holder or self._holder())

    def get(self, job_id: str) -> JobView:
        if self._scheduler and (trouble := self._scheduler.trouble):
            since, problem = trouble
            if problem.code == "disk_full" or time.monotonic() - since > PATIENCE_SECONDS:
                raise ProblemError(problem.code, problem.message, f"{problem.remedy} Then: harrow resume {job_id}")
        tasks.stop_abandoned(self.store)  # the task being followed may be another CLI's
        return super().get(job_id)

    def close(self) -> None:
        if self._scheduler:
            self._scheduler.close()
        super().close()

    def _holder(self) -> Holder:
        if self._scheduler is None:
            from control_plane.scheduler import Scheduler

            self._scheduler = Scheduler(self.store, self.settings, foreground=True)
            self._scheduler.start()
        return self._scheduler.holder
