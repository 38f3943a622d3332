"""Who drives which task. Every write about a running task passes `fenced`, so a past holder can change nothing."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import sqlalchemy as sa
from sqlalchemy import Connection

from control_plane.store import events
from control_plane.store.database import Lock, Store, exclude_others, now
from control_plane.store.schema import tasks


class LeaseLostError(Exception):
    pass


@dataclass(frozen=True)
class Lease:
    task_id: str
    epoch: int


def _process_space() -> str:
    """Equal for two processes exactly when they can see each other's ids."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    return f"{socket.gethostname()}.{boot}.{Path('/proc/self/ns/pid').stat().st_ino}"


def _is_known_dead(holder: str) -> bool:
    space, process_id, _ = holder.rsplit("/", 2)
    try:
        return space == _process_space() and psutil.Process(int(process_id)).status() == psutil.STATUS_ZOMBIE
    except psutil.Error:
        return not psutil.pid_exists(int(process_id))


def orphaned(connection: Connection) -> sa.ColumnElement[bool]:
    """Running, and nobody drives it. There is no need to wait out the lease of a process that we can see is gone."""
    running = tasks.c.status == "running"
    holders = connection.scalars(sa.select(tasks.c.holder).where(running, tasks.c.holder.is_not(None)).distinct())
    dead = [holder for holder in holders if _is_known_dead(holder)]
    return running & ((tasks.c.expires_at < now(connection)) | tasks.c.holder.in_(dead))


class Holder:
    """One scheduler's identity, and its leases."""

    def __init__(self, store: Store, lease_seconds: float, *, foreground: bool = False) -> None:
        self.store = store
        self.lease_seconds = lease_seconds
        self.foreground = foreground
        self.name = f"{_process_space()}/{os.getpid()}/{os.urandom(4).hex()}"

    def take(self, connection: Connection, task_id: str) -> None:
        connection.execute(
            tasks.update()
            .where(tasks.c.id == task_id)
            .values(
                status="running",
                holder=self.name,
                foreground=self.foreground,
                epoch=tasks.c.epoch + 1,
                renewed_at=now(connection),
                expires_at=now(connection) + self.lease_seconds,
            )
        )
        events.add(connection, task_id, "status", {"status": "running"})

    def claim(self, max_running: int, at_most: int = 16) -> int:
        """Take orphans, then the oldest queued tasks while all replicas together stay within the limit."""
        with self.store.read() as connection:
            if not self._claimable(connection, max_running, 1, lock=False):
                return 0
        with self.store.write() as connection:
            exclude_others(connection, Lock.QUEUE)
            claimed = self._claimable(connection, max_running, at_most, lock=True)
            for task_id in claimed:
                self.take(connection, task_id)
        return len(claimed)

    def _claimable(self, connection: Connection, max_running: int, at_most: int, *, lock: bool) -> list[str]:
        oldest = sa.select(tasks.c.id).where(~tasks.c.foreground).order_by(tasks.c.seq)
        oldest = oldest.with_for_update(skip_locked=True) if lock else oldest
        others = tasks.c.holder.is_distinct_from(self.name)
        orphans = connection.scalars(oldest.where(orphaned(connection), others).limit(at_most)).all()
        running = sa.select(sa.func.count()).where(tasks.c.status == "running", ~tasks.c.foreground)
        room = max(0, min(at_most, max_running - connection.execute(running).scalar_one()))
        return [*orphans, *connection.scalars(oldest.where(tasks.c.status == "queued").limit(room))]

    def held(self) -> dict[Lease, bool]:
        """Each with whether its task is asked to stop."""
        query = sa.select(tasks.c.id, tasks.c.epoch, tasks.c.stop_requested).where(tasks.c.holder == self.name)
        with self.store.read() as connection:
            return {Lease(task_id, epoch): stop for task_id, epoch, stop in connection.execute(query)}

    def renew(self) -> None:
        with self.store.write() as connection:
            connection.execute(tasks.update().where(tasks.c.holder == self.name).values(self._renewal(connection)))

    def give_up(self) -> None:
        """Let others take over at once."""
        with self.store.write() as connection:
            values = self._renewal(connection) | {"holder": None, "expires_at": 0}
            connection.execute(tasks.update().where(tasks.c.holder == self.name).values(values))

    @contextmanager
    def fenced(self, lease: Lease) -> Iterator[tuple[Connection, float]]:
        """A transaction that holds the task's row, with the task's elapsed seconds."""
        ours = (tasks.c.id == lease.task_id, tasks.c.epoch == lease.epoch, tasks.c.holder == self.name)
        with self.store.write() as connection:
            renew = tasks.update().where(*ours).values(self._renewal(connection)).returning(tasks.c.elapsed_seconds)
            elapsed = connection.scalar(renew)
            if elapsed is None:
                raise LeaseLostError(lease.task_id)
            yield connection, elapsed

    def _renewal(self, connection: Connection) -> dict[str, Any]:
        # A task's clock runs only under a live lease, so a sleeping laptop spends no budget.
        until = sa.case((tasks.c.expires_at < now(connection), tasks.c.expires_at), else_=now(connection))
        return {
            "elapsed_seconds": tasks.c.elapsed_seconds + (until - tasks.c.renewed_at),
            "renewed_at": now(connection),
            "expires_at": now(connection) + self.lease_seconds,
        }
