"""A row for each stage that a graph has asked for. Its result is written once."""

import re
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from control_plane.store import events
from control_plane.store.database import now
from control_plane.store.schema import Record, stages
from control_plane.views import StageView
from stage_runner.contracts.catalog import REPORT
from stage_runner.contracts.stage import StageCall, StageResult


def add(connection: Connection, task_id: str, call: StageCall, cores: int, memory_mb: int) -> Record:
    insert = stages.insert().values(task_id=task_id, cores=cores, memory_mb=memory_mb, **call.model_dump())
    return connection.execute(insert.returning(stages)).one()


def of_task(connection: Connection, task_id: str) -> Sequence[Record]:
    return connection.execute(stages.select().where(stages.c.task_id == task_id).order_by(stages.c.seq)).all()


def has(connection: Connection, task_id: str, key: str) -> bool:
    if not (parts := re.fullmatch(r"([\w-]+)-(0|[1-9][0-9]{0,8})-(0|[1-9][0-9]{0,8})", key, re.ASCII)):
        return False
    wanted = {"task_id": task_id, "stage": parts[1], "attempt": int(parts[2]), "shard": int(parts[3])}
    return connection.scalar(sa.select(stages.c.seq).filter_by(**wanted)) is not None


def change(connection: Connection, row: Record, **values: Any) -> Record:
    """Only until it has a result. A change that users can see also goes to the task's feed."""
    unfinished = stages.update().where(stages.c.seq == row.seq, stages.c.result.is_(None))
    changed = connection.execute(unfinished.values(values).returning(stages)).one()
    if values.keys() & {"status", "problem"}:
        events.add(connection, row.task_id, "stage", view(changed).model_dump(mode="json"))
    return changed


def finish(connection: Connection, row: Record, result: StageResult, **values: Any) -> Record:
    stored = result.model_dump(mode="json")
    status = "error" if result.error else "success"
    return change(
        connection, row, status=status, result=stored, problem=stored["error"], finished_at=now(connection), **values
    )


def interrupt(connection: Connection, task_id: str) -> None:
    """Unfinished stages run again, as a new try, if the task is resumed."""
    for row in of_task(connection, task_id):
        if row.status in ("waiting", "running"):
            change(connection, row, status="stopped", problem=None, retry=row.retry + 1)


def view(row: Record) -> StageView:
    """The report's warnings are left out: they are the task's own, and its result has them."""
    result = row.result or {}
    return StageView(
        stage=row.stage,
        attempt=row.attempt,
        shard=row.shard,
        status=row.status,
        retries=row.faults,
        started_at=row.started_at,
        finished_at=row.finished_at,
        wall_seconds=result.get("wall_seconds", 0),
        cpu_seconds=result.get("cpu_seconds", 0),
        error=row.problem,
        warnings=[] if row.stage == REPORT.name else result.get("output", {}).get("warnings", []),
    )
