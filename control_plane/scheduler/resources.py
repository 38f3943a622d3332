"""The cores and memory that a stage is given."""

import os

import psutil

from control_plane.settings import Settings

POD_CORES = 2
POD_MEMORY_MB = 4096
MEMORY_MB_PER_CORE = 4096


def cores_for(settings: Settings, shards: int) -> int:
    """Pods each bring their own cores; local shards divide the machine's."""
    if settings.executor == "kubernetes":
        return 1 if shards > 1 else settings.stage_cores or POD_CORES
    return max(1, (settings.stage_cores or len(os.sched_getaffinity(0))) // shards)


def memory_mb_for(settings: Settings, cores: int) -> int:
    if settings.stage_memory_mb:
        return settings.stage_memory_mb
    if settings.executor == "kubernetes":
        return POD_MEMORY_MB
    return min(MEMORY_MB_PER_CORE * cores, int(psutil.virtual_memory().total * 0.75) >> 20)
