"""Memory, process and disk limits, by watching a stage.

An address-space limit is of no use, because ASan reserves terabytes, and a laptop offers no cgroup without set-up.
"""

import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from stage_runner.contracts.base import Problem

ROUTINE_SECONDS = 5


class Limits:
    def __init__(self, root: psutil.Process, folder: Path, *, memory_mb: int, processes: int, disk_mb: int) -> None:
        self._root = root
        self._folder = folder
        self._memory_mb = memory_mb
        self._processes = processes
        self._disk_mb = disk_mb
        self._free = shutil.disk_usage(folder).free
        self._room = (disk_mb << 20) // 8
        self._measured_at = time.monotonic()
        self._measuring_took = 0.0
        self.memory_problem: Problem | None = None

    def enforce(self) -> Problem | None:
        """A problem means that the whole stage must end."""
        members = self._root.children(recursive=True)
        if len(members) > self._processes:
            message = f"The stage started more than {self._processes} processes."
            return Problem(code="process_limit", message=message, remedy="If it must, raise HARROW_STAGE_PROCESSES.")
        self._enforce_memory(members)
        return self._check_disk()

    def _enforce_memory(self, members: list[psutil.Process]) -> None:
        """As the kernel would: the largest process dies, and the stage may well carry on without it."""
        limit = self._memory_mb << 20
        if sum(_sizes(members, exact=False).values()) <= limit:
            return
        sizes = _sizes(members, exact=True)
        while sum(sizes.values()) > limit:
            largest = max(sizes, key=lambda member: sizes[member])
            with suppress(psutil.Error):
                largest.kill()
            del sizes[largest]
            message = f"The stage used more than its {self._memory_mb} MB of memory."
            self.memory_problem = Problem(code="out_of_memory", message=message, remedy="Raise HARROW_STAGE_MEMORY_MB.")

    def _check_disk(self) -> Problem | None:
        """The volume's loss of space only hastens a measurement: others may free as much as the stage takes."""
        free = shutil.disk_usage(self._folder).free
        self._room -= max(0, self._free - free)
        self._free = free
        began = time.monotonic()
        pause = 10 * self._measuring_took if self._room <= 0 else max(ROUTINE_SECONDS, 300 * self._measuring_took)
        if began < self._measured_at + pause:
            return None
        measured = subprocess.run(["du", "-sxm", "--", self._folder], capture_output=True).stdout.split()
        used_mb = int(measured[0]) if measured else 0
        self._measured_at = time.monotonic()
        self._measuring_took = self._measured_at - began
        self._room = ((self._disk_mb - used_mb) << 20) // 2
        if used_mb <= self._disk_mb:
            return None
        message = f"The task's folder grew past {self._disk_mb} MB."
        return Problem(code="disk_limit", message=message, remedy="If it must, raise HARROW_TASK_DISK_MB.")


def _sizes(members: list[psutil.Process], *, exact: bool) -> dict[psutil.Process, int]:
    """Resident size is cheap to read, but counts the pages that forks share once for each."""
    sizes = {}
    for member in members:
        with suppress(psutil.Error):
            sizes[member] = member.memory_info().rss
            if exact:
                sizes[member] = member.memory_full_info().pss
    return sizes
