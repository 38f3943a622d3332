"""The memory that the stage shares with its fuzzers. Both layouts mirror runtime/state.h."""

import ctypes
import mmap
import os
from dataclasses import dataclass
from pathlib import Path

TASK_EDGE_SLOTS = 1 << 22


class Status(ctypes.Structure):
    """One fuzzer's limits and figures. The input that it is executing follows."""

    _fields_ = (
        ("granted_seconds", ctypes.c_double),
        ("rss_limit_mb", ctypes.c_uint64),
        ("malloc_limit_mb", ctypes.c_uint64),
        ("capacity", ctypes.c_uint64),
        ("check_leaks", ctypes.c_uint64),
        ("count_hits", ctypes.c_uint64),
        ("entropic", ctypes.c_uint64),  # it started stalled, and libFuzzer weighs the features of every execution
        ("cpu_seconds", ctypes.c_double),
        ("gain", ctypes.c_double),
        ("first_execution_at", ctypes.c_double),  # Unix time
        ("executions", ctypes.c_uint64),
        ("pid", ctypes.c_uint64),  # of the one process of its family that may run
        ("loaded", ctypes.c_uint64),  # it has been through its corpus
        ("executing", ctypes.c_uint64),
        ("mutated", ctypes.c_uint64),
        ("size", ctypes.c_uint64),
    )


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float = 0
    executions: int = 0
    gain: float = 0


class TaskCounts(ctypes.Structure):
    """A byte for each slot of the edge map follows."""

    _fields_ = tuple((name, ctypes.c_uint64) for name in ("edges", "ticks", "slow_ticks", "spinning_ticks"))


class TaskMap:
    """The library's edges that any harness has reached, in this round or an earlier one."""

    def __init__(self, path: Path) -> None:
        self.fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o644)
        os.ftruncate(self.fd, ctypes.sizeof(TaskCounts) + TASK_EDGE_SLOTS)
        self._counts = TaskCounts.from_buffer(mmap.mmap(self.fd, ctypes.sizeof(TaskCounts)))

    @property
    def edges(self) -> int:
        return int(self._counts.edges)

    def close(self) -> None:
        os.close(self.fd)
