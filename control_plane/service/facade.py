"""Every operation on tasks and findings, by name."""

import codecs
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy import Connection

from control_plane import untrusted
from control_plane.output import OutputFolder
from control_plane.service import pruning
from control_plane.service.submission import Submission
from control_plane.service.viewing import batch_view, finding_view, task_view
from control_plane.settings import Budgets, RuntimeSettings, Settings
from control_plane.store import config, events, findings, queries, schema, stages, tasks
from control_plane.store.database import Store
from control_plane.store.leases import Holder
from control_plane.store.schema import Record
from control_plane.views import (
    Event,
    FindingFilter,
    FindingPage,
    FindingView,
    JobView,
    LogChunk,
    PruneReport,
    Sample,
    TaskFilter,
    TaskPage,
)
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.task import TaskSpec

LOG_CHUNK_BYTES = 256 << 10
MAX_REASON = 2000


class Service:
    """Safe to share between threads. Ids may be abbreviated to four characters or more."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.output = OutputFolder(settings.output)
        self.store = Store(settings.database)

    def close(self) -> None:
        self.store.close()

    def ping(self) -> None:
        with self.store.read() as connection:
            connection.execute(sa.select(1))

    def submit(
        self,
        specs: Sequence[TaskSpec],
        idempotency_key: str | None = None,
        private_hosts: list[str] | None = None,
        holder: Holder | None = None,
        budgets: Budgets | None = None,
        admit: Callable[[list[TaskSpec]], None] = lambda specs: None,
    ) -> JobView:
        """Several specs make a batch. With `private_hosts`, git reaches no private address outside that list.

        `budgets` are for specs that leave them out. `admit` is given the completed specs, and may refuse them.
        A retry of a submission that was accepted is not put to it again.
        """
        holder = holder or self._own_holder()
        submission = Submission(self.store, self.settings, specs, idempotency_key, private_hosts, holder)
        return self.get(submission.submit(budgets or Budgets(), admit))

    def get(self, job_id: str) -> JobView:
        with self.store.read() as connection:
            job_id = self._job_id(connection, job_id)
            rows = tasks.of_job(connection, job_id)
            views = [task_view(row, self.output, stages.of_task(connection, row.id)) for row in rows]
        if not views:
            raise ProblemError("not_found", f"Task {job_id} was just pruned.")
        return views[0] if views[0].job_id == job_id else batch_view(job_id, views)

    def tasks(self, where: TaskFilter, cursor: str | None = None, limit: int = 50) -> TaskPage:
        with self.store.read() as connection:
            rows, following = tasks.page(connection, where, cursor, limit)
        items = [task_view(row, self.output, result_is_brief=row.result_is_brief) for row in rows]
        return TaskPage(items=items, next_cursor=following)

    def counts(self) -> dict[str, int]:
        """Tasks by status."""
        with self.store.read() as connection:
            return queries.count_by_status(connection, schema.tasks)

    def executions_per_second(self) -> float:
        with self.store.read() as connection:
            return tasks.executions_per_second(connection)

    def tokens_used(self) -> int:
        with self.store.read() as connection:
            return tasks.tokens_used(connection)

    def stop(self, job_id: str) -> JobView:
        def stop_one(connection: Connection, row: Record) -> str | None:
            if row.status in ("success", "error"):
                return f"Task {row.id} has already ended."
            # Local stages died with their holder. Pods outlive theirs, so a scheduler has to come and remove them.
            unattended = self.settings.executor == "local" and tasks.is_orphaned(connection, row.id)
            if row.status == "queued" or unattended:
                tasks.finish(connection, row.id, "stopped")
            elif row.status == "running":
                tasks.update(connection, row.id, stop_requested=True)
            return None

        return self._change_each(job_id, stop_one)

    def resume(self, job_id: str) -> JobView:
        holder = self._own_holder()

        def resume_one(connection: Connection, row: Record) -> str | None:
            if not row.resumable:
                head_start = ": it starts from this one's corpus" if row.kind == "fuzz" and row.has_corpus else ""
                return f"Task {row.id} ran to its end. Submit a new one{head_start}."
            if row.stop_requested:
                return f"Task {row.id} is still stopping. Try again in a moment."
            if row.status in ("stopped", "error"):
                tasks.requeue(connection, row.id)
            if holder and (row.status != "running" or tasks.is_orphaned(connection, row.id)):
                holder.take(connection, row.id)
            return None

        return self._change_each(job_id, resume_one)

    def _change_each(self, job_id: str, change: Callable[[Connection, Record], str | None]) -> JobView:
        """`change` returns why it cannot apply. A batch is refused only when all its tasks refuse."""
        job = self.get(job_id)
        refusals = []
        for task in job.children or [job]:
            with self.store.write() as connection:
                refusals.append(change(connection, tasks.get(connection, task.job_id, lock=True)))
        self.store.changed.set()
        if all(refusals):
            raise ProblemError("conflict", str(refusals[0]))
        return self.get(job.job_id)

    def events(self, job_id: str, after: int = 0, limit: int = 500) -> list[Event]:
        with self.store.read() as connection:
            return events.after(connection, self._task(connection, job_id)[0], min(after, 2**62), limit)

    def series(self, job_id: str) -> list[Sample]:
        with self.store.read() as connection:
            return events.samples(connection, self._task(connection, job_id)[0])

    def folder(self, job_id: str) -> Path:
        """Read it only through `control_plane.untrusted`."""
        with self.store.read() as connection:
            return self.output.task(self._task(connection, job_id)[1]).root

    def read_file(self, job_id: str, path: str, offset: int, limit: int) -> bytes:
        try:
            with untrusted.open_file(self.folder(job_id), path) as file:
                file.seek(offset)
                return file.read(limit)
        except OSError:
            raise ProblemError("not_found", "The task has no such file.") from None

    def log_file(self, job_id: str, stage: str) -> Path:
        """It exists once the stage has started."""
        with self.store.read() as connection:
            task_id, _ = self._task(connection, job_id)
            if stages.has(connection, task_id, stage):
                return self.output.record(task_id, stage, "log")
            keys = " ".join(stages.view(row).key for row in stages.of_task(connection, task_id))
        raise ProblemError("not_found", f"Task {task_id} has no stage {stage[:120]!r}.", f"It has: {keys}")

    def log(self, job_id: str, stage: str, offset: int = 0) -> LogChunk:
        content = b""
        with suppress(FileNotFoundError), self.log_file(job_id, stage).open("rb") as file:
            file.seek(min(max(offset, 0), 2**40))
            content = file.read(LOG_CHUNK_BYTES)
        text, whole_characters = codecs.utf_8_decode(content, "replace", False)
        return LogChunk(
            stage=stage, text=text, next_offset=offset + whole_characters, is_at_end=len(content) < LOG_CHUNK_BYTES
        )

    def prune(self, older_than_seconds: float, dry_run: bool = False) -> PruneReport:
        return pruning.prune(self.store, self.output, older_than_seconds, dry_run=dry_run)

    def findings(self, where: FindingFilter, cursor: str | None = None, limit: int = 50) -> FindingPage:
        with self.store.read() as connection:
            rows, following = findings.page(connection, where, cursor, limit)
        return FindingPage(items=[finding_view(row, self.output) for row in rows], next_cursor=following)

    def finding_counts(self) -> dict[str, int]:
        with self.store.read() as connection:
            return queries.count_by_status(connection, schema.findings)

    def finding(self, finding_id: str, repository: str | None = None) -> FindingView:
        with self.store.read() as connection:
            return finding_view(findings.get(connection, finding_id, repository), self.output)

    def set_finding(
        self, finding_id: str, status: Literal["open", "dismissed"], reason: str = "", repository: str | None = None
    ) -> FindingView:
        if status == "dismissed" and not reason.strip():
            raise ProblemError("bad_reason", "Dismissing a finding needs a reason.")
        if len(reason) > MAX_REASON or not "".join(reason.split()).isprintable():
            raise ProblemError("bad_reason", f"A reason is plain text of at most {MAX_REASON} characters.")
        with self.store.write() as connection:
            row = findings.update(
                connection, findings.get(connection, finding_id, repository), status=status, reason=reason.strip()
            )
        return finding_view(row, self.output)

    def config(self) -> dict[str, Any]:
        """The stored settings, secrets included."""
        with self.store.read() as connection:
            return config.get(connection)

    def update_config(self, edit: Callable[[dict[str, Any]], dict[str, Any]]) -> dict[str, Any]:
        with self.store.write() as connection:
            document = config.update(connection, edit)
            RuntimeSettings.model_validate(document)  # every scheduler reads it, so a bad one is rolled back
        self.store.changed.set()
        return document

    def _own_holder(self) -> Holder | None:
        """Who drives what is submitted or resumed here. None leaves it to the queue."""
        return None

    def _job_id(self, connection: Connection, prefix: str) -> str:
        return queries.complete(connection, prefix, "task", schema.tasks.c.id, schema.tasks.c.batch_id)

    def _task(self, connection: Connection, prefix: str) -> tuple[str, str]:
        """Its id and its folder's name. The rest of its row may be large."""
        job_id = self._job_id(connection, prefix)
        if (folder := tasks.folder_of(connection, job_id)) is None:
            raise ProblemError("conflict", f"{job_id} is a batch.", "Ask for one of its children.")
        return job_id, folder
