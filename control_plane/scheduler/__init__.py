"""Carries tasks through their graphs: takes leases, starts stages, stores results."""

from control_plane.scheduler.loop import Scheduler

__all__ = ["Scheduler"]
