"""A task's live figures, summed over its stages, and the samples kept of them."""

import time
from collections.abc import Collection

from sqlalchemy import Connection

from control_plane.scheduler.context import HeldTask
from control_plane.scheduler.stage_run import StageRun
from control_plane.store import events, tasks
from control_plane.views import Progress
from stage_runner.contracts.catalog import STAGES
from stage_runner.contracts.coverage import Ratio
from stage_runner.contracts.models import ModelUsage

READ_EVERY_SECONDS = 0.5
# Samples thin out as a task ages: one a second at first, and about 2,000 for a whole day.
SAMPLE_SPACING = 1 / 300


class ProgressTracker:
    def __init__(self, task: HeldTask) -> None:
        self._task = task
        self._shown = Progress()
        self._usage: ModelUsage | None = None
        self._next_read = 0.0
        self._next_sample = 0.0

    def update(self, runs: Collection[StageRun], branches: Ratio) -> None:
        if time.monotonic() < self._next_read:
            return
        self._next_read = time.monotonic() + READ_EVERY_SECONDS
        progress = _total(runs, branches)
        if progress != self._shown or _model_usage(runs) != self._usage:
            with self._task.write() as connection:
                self._store_usage(connection, runs)
                self._store(connection, progress)

    def close(self, connection: Connection, runs: Collection[StageRun], branches: Ratio) -> None:
        self._next_sample = 0
        self._store(connection, _total(runs, branches).model_copy(update={"message": "", "executions_per_second": 0}))
        self._store_usage(connection, runs)

    def _store_usage(self, connection: Connection, runs: Collection[StageRun]) -> None:
        if (usage := _model_usage(runs)) and usage != self._usage:
            tasks.update(connection, self._task.id, tokens_used=usage.tokens, model_usage=usage.model_dump())
        self._usage = usage

    def _store(self, connection: Connection, progress: Progress) -> None:
        elapsed = self._task.elapsed
        figures = progress.model_dump() | {"elapsed_seconds": elapsed}
        tasks.update(connection, self._task.id, progress=figures)
        if progress.executions and elapsed >= self._next_sample:
            del figures["message"]
            events.add(connection, self._task.id, "sample", figures)
            self._next_sample = elapsed + max(1.0, elapsed * SAMPLE_SPACING)
        self._shown = progress


def _model_usage(runs: Collection[StageRun]) -> ModelUsage | None:
    """Any other class of stage runs a repository's code, which could report what it likes."""
    thinking = [run for run in runs if STAGES[run.row.stage].trust == "think"]
    usages = [run.progress.model for run in thinking if run.progress.model]
    usages += [ModelUsage(stopped=run.row.problem["message"]) for run in thinking if run.row.status == "error"]
    return sum(usages, ModelUsage()) if usages else None


def _total(runs: Collection[StageRun], branches: Ratio) -> Progress:
    unfinished = [run for run in runs if not run.finished]
    for run in unfinished:
        run.read_progress()
    every = [run.progress for run in runs]
    live = [run.progress for run in unfinished]
    return Progress(
        message=next((progress.message[:200] for progress in reversed(live) if progress.message), ""),
        executions=sum(progress.executions or 0 for progress in every),
        executions_per_second=sum(progress.executions_per_second or 0 for progress in live),
        fuzz_cpu_seconds=sum(progress.fuzz_cpu_seconds or 0 for progress in every),
        edges=max((progress.edges or 0 for progress in every), default=0),
        crashes=sum(progress.crashes or 0 for progress in every),
        branches_covered=branches.covered,
        branches_total=branches.total,
    )
