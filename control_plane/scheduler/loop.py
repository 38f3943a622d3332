"""The scheduler's threads. One drives every held task in turn, so a waiting task costs only a little memory."""

import errno
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from control_plane.executors.base import Executor
from control_plane.output import OutputFolder
from control_plane.scheduler import webhook
from control_plane.scheduler.context import Replica
from control_plane.scheduler.drive import Drive
from control_plane.scheduler.graphs import Graphs
from control_plane.service import pruning
from control_plane.settings import Settings
from control_plane.store import config, tasks
from control_plane.store.database import Store, describe, is_unavailable
from control_plane.store.leases import Holder, Lease, LeaseLostError
from stage_runner.contracts.base import Problem, ProblemError

log = logging.getLogger(__name__)

TICK_SECONDS = 0.05
RECONCILE_SECONDS = 0.25
QUIET_TICK_SECONDS, QUIET_SHARE = 0.5, 0.05  # of the time since anything happened
RETRY_SECONDS = 0.5
WEBHOOK_SECONDS = 2.0
PRUNE_SECONDS = 3600.0


def executor_for(settings: Settings, *, foreground: bool = False) -> Executor:
    if settings.executor == "kubernetes":
        from control_plane.executors.kubernetes.executor import KubernetesExecutor

        return KubernetesExecutor(settings)
    from control_plane.executors.local.executor import LocalExecutor

    return LocalExecutor(settings, share_ssh_agent=foreground)


class Scheduler:
    """A `foreground` one drives only the tasks that are handed to its holder, and leaves the queue alone."""

    def __init__(
        self, store: Store, settings: Settings, executor: Executor | None = None, *, foreground: bool = False
    ) -> None:
        self.holder = Holder(store, settings.lease_seconds, foreground=foreground)
        self.executor = executor or executor_for(settings, foreground=foreground)
        self.trouble: tuple[float, Problem] | None = None  # since when no pass has got through, and why
        self._store = store
        self._settings = settings
        self._replica = Replica(settings, self.holder, self.executor, Graphs(store), OutputFolder(settings.output))
        self._drives: dict[Lease, Drive] = {}
        self._held: dict[Lease, bool] = {}
        self._failing: dict[Lease, Problem] = {}
        self._next_reconcile = 0.0
        self._closing = threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        self._settings.output.mkdir(parents=True, exist_ok=True)
        self.executor.open(self._store.changed.set)
        self._spawn("scheduler", self._drive_until_closed)
        # Renewal has its own thread, so that a slow import or API call does not cost the leases.
        self._spawn("leases", lambda: self._repeat(self.holder.renew, self._settings.lease_seconds / 5))
        self._spawn("webhook", lambda: self._repeat(self._announce, WEBHOOK_SECONDS))
        if not self.holder.foreground:
            self._spawn("pruning", lambda: self._repeat(self._prune, PRUNE_SECONDS))

    def close(self) -> None:
        """Held tasks are handed back at once, for another replica or the next start."""
        self._closing.set()
        self._store.changed.set()
        for thread in self._threads:
            thread.join()
        self.executor.close()
        if self._threads:
            self._attempt(self.holder.give_up)
            self._attempt(lambda: tasks.stop_abandoned(self._store))
            self._attempt(self._announce)
        self._threads = []

    def _spawn(self, name: str, work: Callable[[], None]) -> None:
        self._threads.append(threading.Thread(target=work, name=name, daemon=True))
        self._threads[-1].start()

    def _repeat(self, work: Callable[[], None], seconds: float) -> None:
        pause = min(seconds, 60)
        while not self._closing.wait(pause):
            pause = RETRY_SECONDS if self._attempt(work) and seconds < 60 else seconds

    def _attempt(self, work: Callable[[], None]) -> Problem | None:
        try:
            work()
        except Exception as failure:
            if not is_unavailable(failure):
                log.exception("The scheduler met an unexpected error")
                return _internal(failure)
            return describe(failure)
        return None

    def _announce(self) -> None:
        webhook.deliver_due(self._store, self._replica.settings)

    def _prune(self) -> None:
        if days := self._replica.settings.keep_days:
            pruning.prune(self._store, self._replica.output, days * 86_400)

    def _drive_until_closed(self) -> None:
        woken, woken_at = True, 0.0
        while not self._closing.is_set():
            self._store.changed.clear()
            began = time.thread_time()
            if woken:
                self._next_reconcile, woken_at = 0, time.monotonic()
            problem = self._attempt(self._tick)
            if problem and not self.trouble:
                log.warning("%s Trying again.", problem.message)
            self.trouble = (self.trouble[0] if self.trouble else time.monotonic(), problem) if problem else None
            # With a thousand tasks a pass is no longer free: polling may take a fifth of a core at most.
            pause = min(max(TICK_SECONDS, 4 * (time.thread_time() - began)), 1) if self._held else RECONCILE_SECONDS
            # A local stage wakes us when it ends, and meanwhile needs the cores. A pod's result has to be looked for.
            if self._held and self._settings.executor == "local":
                pause = max(pause, min(QUIET_SHARE * (time.monotonic() - woken_at), QUIET_TICK_SECONDS))
            woken = self._store.changed.wait(RETRY_SECONDS if problem else pause)

    def _tick(self) -> None:
        if time.monotonic() >= self._next_reconcile:
            self._reconcile()
            self._next_reconcile = time.monotonic() + RECONCILE_SECONDS
        refused = None
        for lease, stop_requested in list(self._held.items()):
            try:
                if not self._closing.is_set():
                    self._advance(lease, stop_requested)
            except Exception as failure:
                self.holder.held()  # raises if the database is away for all; if not, the other tasks carry on
                refused = failure
        if refused:
            raise refused

    def _reconcile(self) -> None:
        """The database says which tasks are ours: that also covers a commit whose answer was lost."""
        with self._store.read() as connection:
            self._replica.settings = self._settings.overridden(config.get(connection))
        if not self.holder.foreground:
            self._replica.graphs.load("fuzz")  # a server can afford the import before its first task
            tasks.stop_abandoned(self._store)
            if self.holder.claim(self._replica.settings.max_running_tasks):
                self._store.changed.set()
        held = self.holder.held()
        for lease in self._held.keys() - held.keys():
            self._let_go(lease)
        self._held = held

    def _let_go(self, lease: Lease) -> None:
        self._drives.pop(lease, None)
        self._failing.pop(lease, None)
        self._held.pop(lease)
        self.executor.abandon(lease.task_id)

    def _advance(self, lease: Lease, stop_requested: bool) -> None:
        if lease in self._failing:
            self._end_failed(lease)
            return
        try:
            drive = self._drives[lease] = self._drives.get(lease) or Drive(self._replica, lease)
            if drive.stop() if stop_requested else drive.advance():
                self._let_go(lease)
        except LeaseLostError:
            self._let_go(lease)
        except Exception as failure:
            # What the drive remembers may be ahead of a transaction that was rolled back.
            self._drives.pop(lease, None)
            if is_unavailable(failure):
                raise
            self._failing[lease] = self._explain(lease, failure)

    def _explain(self, lease: Lease, failure: Exception) -> Problem:
        if isinstance(failure, ProblemError):
            return failure.problem
        if isinstance(failure, OSError) and failure.errno in (errno.ENOSPC, errno.EDQUOT):
            return self._replica.output.disk_full()
        log.error("Task %s met an unexpected error", lease.task_id, exc_info=failure)
        return _internal(failure)

    def _end_failed(self, lease: Lease) -> None:
        """A fault of ours or of the machine ends one task, resumably, and never the scheduler."""
        if self.executor.stop(lease.task_id):
            with suppress(LeaseLostError), self.holder.fenced(lease) as (connection, _):
                tasks.finish(connection, lease.task_id, "error", self._failing[lease])
            self._let_go(lease)


def _internal(failure: Exception) -> Problem:
    cause = str(failure).partition("\n")[0][:300]
    message = f"Harrow failed: {type(failure).__name__}: {cause}"
    return Problem(code="internal_error", message=message, remedy="Resume the task. If it fails again, report it.")
