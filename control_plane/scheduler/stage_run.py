"""One stage that a graph has asked for, from its first try to its stored result."""

import errno
import os
import time
from contextlib import suppress

from pydantic import ValidationError

from control_plane import untrusted
from control_plane.executors.base import Launch, Observation
from control_plane.scheduler import records
from control_plane.scheduler.context import HeldTask
from control_plane.store import stages
from control_plane.store.database import now
from control_plane.store.schema import Record
from stage_runner.contracts.base import Problem
from stage_runner.contracts.catalog import STAGES
from stage_runner.contracts.stage import StageId, StageProgress, StageRequest, StageResult

SHORTEST_RETRY_SECONDS = 20.0  # a stage that is run again gets at least this, even if its time was all but spent
FIRST_BACKOFF_SECONDS = 0.5
MAX_PROGRESS_BYTES = 64 << 10
MAX_RESULT_BYTES = 64 << 20  # an audit's takes about 10 KB for each advisory


def key_of(row: Record) -> str:
    return StageId(stage=row.stage, attempt=row.attempt, shard=row.shard).key


class StageRun:
    def __init__(self, task: HeldTask, row: Record) -> None:
        self.task = task
        self.row = row
        self.key = key_of(row)
        self.progress = StageProgress.model_validate(row.progress or {})
        self._executor = task.replica.executor
        self._inside = task.folder.stages.relative_to(task.folder.root) / self.key
        self._result_file = str(task.folder.root / self._inside / "result.json")
        self._launch: Launch | None = None
        self._not_before = 0.0
        self._deadline: float | None = None

    @property
    def finished(self) -> bool:
        return self.row.result is not None

    def advance(self) -> None:
        if self._launch is None:
            if time.monotonic() >= self._not_before:
                self._start()
            return
        # Observed first: a stage seen to have exited has certainly written whatever it will write.
        seen = self._executor.observe(self._launch)
        if os.path.lexists(self._result_file):
            self._finish(self._launch, self._read_result(self._launch))
        elif seen.state == "exited":
            self._fault(self._launch, seen)
        elif self._deadline is not None and self.task.elapsed > self._deadline:
            self._overran(self._launch)
        else:
            self._note(self._launch, seen)

    def dismiss(self) -> None:
        """The graph no longer wants it. It gets an empty result, so that no later holder starts it again."""
        self._executor.release(self._launch or self._next_launch())
        self.read_progress()
        result = StageResult(stage=self.row.stage, attempt=self.row.attempt, shard=self.row.shard)
        stored = {"result": result.model_dump(mode="json"), "progress": self.progress.model_dump()}
        with self.task.write() as connection:
            self.row = stages.change(connection, self.row, status="stopped", problem=None, **stored)
        self._launch = None

    def read_progress(self) -> None:
        with suppress(OSError, ValueError):
            path = self._inside / "progress.json"
            self.progress = untrusted.read_document(self.task.folder.root, path, StageProgress, MAX_PROGRESS_BYTES)

    def _start(self) -> None:
        launch = self._next_launch()
        launch.log.parent.mkdir(parents=True, exist_ok=True)
        if launch.kernel_cache:
            launch.kernel_cache.mkdir(exist_ok=True)
        if os.path.lexists(self._result_file):  # it ended while nobody held the task
            self._finish(launch, self._read_result(launch))
            return
        untrusted.write_document(launch.folder.root, self._inside / "request.json", launch.request)
        self._executor.start(launch)
        self._launch = launch

    def _next_launch(self) -> Launch:
        task, row = self.task, self.row
        spent = 0.0 if row.began_at_elapsed is None else max(0.0, task.elapsed - row.began_at_elapsed)
        request = StageRequest(
            stage=row.stage,
            attempt=row.attempt,
            shard=row.shard,
            params=row.params,
            seconds=max(row.seconds - spent, min(row.seconds, SHORTEST_RETRY_SECONDS)),
            seconds_spent=spent,
            task_id=task.id,
            spec=task.spec,
            cores=row.cores,
            memory_mb=row.memory_mb,
        )
        log = task.replica.output.record(task.id, self.key, "log")
        return Launch(request, task.folder, log, row.retry, task.secrets(STAGES[row.stage].trust))

    def _note(self, launch: Launch, seen: Observation) -> None:
        problem = seen.problem and seen.problem.model_dump()
        if seen.state == "running" and self._deadline is None:
            self._deadline = self.task.elapsed + launch.request.seconds + self.task.replica.settings.stage_grace_seconds
        if (self.row.status, self.row.problem) == (seen.state, problem):
            return
        with self.task.write() as connection:
            first = seen.state == "running" and self.row.began_at_elapsed is None
            began = {"began_at_elapsed": self.task.elapsed, "started_at": now(connection)} if first else {}
            self.row = stages.change(connection, self.row, status=seen.state, problem=problem, **began)

    def _read_result(self, launch: Launch) -> StageResult:
        try:
            result = untrusted.read_document(
                launch.folder.root, self._inside / "result.json", StageResult, MAX_RESULT_BYTES
            )
            if result.key != self.key:
                raise ValueError(f"it belongs to {result.key}")
            if result.error is None:
                STAGES[result.stage].output.model_validate(result.output)
        except (OSError, ValueError) as failure:
            cause = failure.errors()[0]["msg"] if isinstance(failure, ValidationError) else failure
            message = f"The {self.row.stage} stage left a result that cannot be used: {cause}."
            return self._failed(Problem(code="invalid_result", message=message, remedy=self._see_log()))
        return result

    def _fault(self, launch: Launch, seen: Observation) -> None:
        if not seen.retryable or self.row.faults >= self.task.replica.settings.stage_retries:
            message = f"The {self.row.stage} stage ended without a result. {records.last_words(launch.log)}".strip()
            unexplained = Problem(code="stage_crashed", message=message, remedy=self._see_log())
            self._finish(launch, self._failed(seen.problem or unexplained))
            return
        row = self.row
        memory_mb = row.memory_mb * (2 if seen.problem and seen.problem.code == "out_of_memory" else 1)
        with self.task.write() as connection:
            self.row = stages.change(
                connection,
                row,
                status="waiting",
                problem=seen.problem and seen.problem.model_dump(),
                retry=row.retry + 1,
                faults=row.faults + 1,
                memory_mb=memory_mb,
            )
        self._executor.release(launch)
        self._launch = self._deadline = None
        self._not_before = time.monotonic() + FIRST_BACKOFF_SECONDS * 2 ** min(row.faults, 6)

    def _overran(self, launch: Launch) -> None:
        message = f"The {self.row.stage} stage did not end within its {launch.request.seconds:.0f} seconds."
        problem = Problem(code="stage_deadline", message=message, remedy=f"Allow more --time. {self._see_log()}")
        self._finish(launch, self._failed(problem))

    def _failed(self, problem: Problem) -> StageResult:
        row = self.row
        spent = 0.0 if row.began_at_elapsed is None else self.task.elapsed - row.began_at_elapsed
        return StageResult(
            stage=row.stage,
            attempt=row.attempt,
            shard=row.shard,
            error=problem,
            started_at=time.time() - spent,
            wall_seconds=spent,
        )

    def _see_log(self) -> str:
        return f"See `harrow logs {self.task.id} --stage {self.key}`."

    def _finish(self, launch: Launch, result: StageResult) -> None:
        output = self.task.replica.output
        if result.error and output.is_full():
            # Whatever the stage made of its failed writes, the graph must not act on it: it runs again on resume.
            untrusted.remove_file(launch.folder.root, self._inside / "result.json")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self.read_progress()
        records.write(output, launch, result, self.row.faults)
        with self.task.write() as connection:
            started_at = self.row.started_at or now(connection)
            self.row = stages.finish(
                connection, self.row, result, progress=self.progress.model_dump(), started_at=started_at
            )
        self._executor.release(launch)
        self._launch = None
