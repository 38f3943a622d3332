"""A task's row, and the changes of status that it can go through."""

import re
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from control_plane.store import events, queries, stages
from control_plane.store.briefs import brief_of
from control_plane.store.database import Store, now
from control_plane.store.leases import orphaned
from control_plane.store.schema import Record, tasks
from control_plane.views import Status, TaskFilter
from stage_runner.contracts.base import Problem, ProblemError


def add(connection: Connection, task_id: str, **values: Any) -> None:
    connection.execute(tasks.insert().values(id=task_id, status="queued", created_at=now(connection), **values))
    events.add(connection, task_id, "status", {"status": "queued"})


def get(connection: Connection, task_id: str, *, lock: bool = False) -> Record:
    query = tasks.select().where(tasks.c.id == task_id)
    row = connection.execute(query.with_for_update() if lock else query).first()
    if row is None:
        raise ProblemError("not_found", f"There is no task {task_id!r}.", "`harrow tasks` lists them.")
    return row


def find(connection: Connection, prefix: str) -> Record:
    """By its id, or the first characters of that."""
    return get(connection, queries.complete(connection, prefix, "task", tasks.c.id))


def folder_of(connection: Connection, task_id: str) -> str | None:
    folder: str | None = connection.scalar(sa.select(tasks.c.folder).where(tasks.c.id == task_id))
    return folder


def of_job(connection: Connection, job_id: str) -> Sequence[Record]:
    """The task with this id, or the members of this batch."""
    query = tasks.select().where((tasks.c.id == job_id) | (tasks.c.batch_id == job_id))
    return sorted(connection.execute(query), key=lambda row: row.seq)


def page(
    connection: Connection, where: TaskFilter, cursor: str | None, limit: int
) -> tuple[Sequence[Record], str | None]:
    conditions = [_matches(where.search.strip())] if where.search else []
    wanted = where.model_dump(exclude_none=True, exclude={"search"})
    result = sa.func.coalesce(tasks.c.brief_result, tasks.c.result).label("result")
    columns = [*(each for each in tasks.c if each.name not in ("result", "brief_result")), result]
    is_brief = tasks.c.brief_result.is_not(None).label("result_is_brief")
    return queries.page(connection, tasks, wanted, cursor, limit, *conditions, columns=[*columns, is_brief])


def _matches(text: str) -> sa.ColumnElement[bool]:
    """Names and ids are each looked for in their own index, so that no task's row is read only to be passed over."""
    names = sa.select(tasks.c.repository).distinct().subquery()
    named = sa.select(names.c.repository).where(names.c.repository.icontains(text, autoescape=True))
    found = [sa.select(tasks.c.seq).where(tasks.c.repository.in_(named))]
    if re.fullmatch("[0-9a-f]{4,16}", start := text.lower()):
        last = start.ljust(16, "f")
        found += [sa.select(tasks.c.seq).where(id_.between(start, last)) for id_ in (tasks.c.id, tasks.c.batch_id)]
    return tasks.c.seq.in_(sa.union_all(*found))


def executions_per_second(connection: Connection) -> float:
    """Of the tasks that a live process drives: one whose holder died keeps its last figures."""
    driven = sa.select(tasks.c.progress).where(tasks.c.status == "running", ~orphaned(connection))
    return float(sum(progress["executions_per_second"] for progress in connection.scalars(driven) if progress))


def tokens_used(connection: Connection) -> int:
    return int(connection.scalar(sa.select(sa.func.sum(tasks.c.tokens_used)).where(tasks.c.tokens_used > 0)) or 0)


def update(connection: Connection, task_id: str, **values: Any) -> None:
    if "result" in values:
        values["brief_result"] = brief_of(values["result"])
    connection.execute(tasks.update().where(tasks.c.id == task_id).values(values))


def finish(connection: Connection, task_id: str, status: Status, error: Problem | None = None, **values: Any) -> None:
    stages.interrupt(connection, task_id)
    outcome = {"status": status, "error": error and error.model_dump()}
    update(connection, task_id, **outcome, holder=None, stop_requested=False, finished_at=now(connection), **values)
    events.add(connection, task_id, "status", outcome)


def requeue(connection: Connection, task_id: str) -> None:
    update(connection, task_id, status="queued", foreground=False, error=None, finished_at=None)
    events.add(connection, task_id, "status", {"status": "queued"})


def is_orphaned(connection: Connection, task_id: str) -> bool:
    return connection.scalar(sa.select(tasks.c.id).where(tasks.c.id == task_id, orphaned(connection))) is not None


def stop_abandoned(store: Store) -> None:
    """A CLI that was killed took its stages with it. Show its task as what it is: stopped, and resumable."""
    abandoned = sa.select(tasks.c.id).where(tasks.c.foreground)
    with store.read() as connection:
        if not connection.scalar(abandoned.where(orphaned(connection))):
            return
    with store.write() as connection:
        for task_id in connection.scalars(abandoned.where(orphaned(connection)).with_for_update()).all():
            finish(connection, task_id, "stopped")


def latest_success(connection: Connection, repository: str, kind: str) -> Record | None:
    query = tasks.select().where(tasks.c.repository == repository, tasks.c.kind == kind, tasks.c.status == "success")
    return connection.execute(query.order_by(tasks.c.seq.desc()).limit(1)).first()


def latest_corpus(connection: Connection, repository: str) -> Record | None:
    query = tasks.select().where(tasks.c.repository == repository, tasks.c.has_corpus, tasks.c.kind == "fuzz")
    return connection.execute(query.order_by(tasks.c.seq.desc()).limit(1)).first()
