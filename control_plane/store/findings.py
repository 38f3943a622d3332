"""Findings across the tasks of a repository: open, fixed, regressed or dismissed."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from control_plane.store import events, queries
from control_plane.store.database import Lock, exclude_others, now
from control_plane.store.schema import Record, findings
from control_plane.views import FindingFilter, FindingStatus
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.crashes import Finding

UNRESOLVED: tuple[FindingStatus, ...] = ("open", "regressed")


def page(
    connection: Connection, where: FindingFilter, cursor: str | None, limit: int
) -> tuple[Sequence[Record], str | None]:
    wanted, conditions = where.model_dump(exclude_none=True), list[sa.ColumnElement[bool]]()
    if where.status == "unresolved":
        del wanted["status"]
        conditions.append(findings.c.status.in_(UNRESOLVED))
    if text := wanted.pop("search", "").strip():
        described = (findings.c.details[name].as_string() for name in ("title", "crash_type", "function", "file"))
        columns = [findings.c.id, findings.c.repository, *described]
        conditions.append(sa.or_(*(column.icontains(text, autoescape=True) for column in columns)))
    return queries.page(connection, findings, wanted, cursor, limit, *conditions)


def get(connection: Connection, prefix: str, repository: str | None = None) -> Record:
    """An id is made from its repository's name too. Should two still share one, the one seen last is meant."""
    finding_id = queries.complete(connection, prefix, "finding", findings.c.id)
    query = findings.select().where(findings.c.id == finding_id)
    if repository:
        query = query.where(findings.c.repository == repository)
    if row := connection.execute(query.order_by(findings.c.last_seen.desc()).limit(1)).first():
        return row
    raise ProblemError("not_found", f"That repository has no finding {finding_id}.")


def worth_replaying(connection: Connection, repository: str, limit: int) -> Sequence[Record]:
    query = findings.select().where(findings.c.repository == repository, findings.c.status != "dismissed")
    return connection.execute(query.order_by(findings.c.seq.desc()).limit(limit)).all()


def update(connection: Connection, row: Record, **values: Any) -> Record:
    query = findings.update().where(findings.c.seq == row.seq).values(values)
    return connection.execute(query.returning(findings)).one()


def record_sighting(connection: Connection, task: Record, finding: Finding, *, announce: bool) -> None:
    """Safe to repeat: a task reports its findings again after every round."""
    known = _lock(connection, task, finding.id)
    if known is not None and known.verdict == "real_bug" and finding.verdict != "real_bug":
        # A task that ran out of time to judge the crash must not replace the report that proved it.
        if finding.verdict == "unknown" and known.last_job_id != task.id:
            record_replay(connection, task, finding.id, crashes=True, announce=announce)
        return
    if finding.verdict == "false_positive":
        if known is not None and known.status != "dismissed":
            connection.execute(findings.delete().where(findings.c.seq == known.seq))
        return
    values = {
        "verdict": finding.verdict,
        "details": finding.model_dump(mode="json"),
        "last_job_id": task.id,
        "folder": task.folder,
        "last_seen": now(connection),
    }
    if known is None:
        first = {"id": finding.id, "repository": task.repository, "first_job_id": task.id, "status": "open"}
        insert = findings.insert().values(**first, **values, first_seen=now(connection))
        _tell(connection, task, connection.execute(insert.returning(findings)).one(), announce)
        return
    row = update(connection, known, **values)
    if known.status == "fixed" and known.last_job_id != task.id:
        record_replay(connection, task, finding.id, crashes=True, announce=announce)
    elif known.verdict != row.verdict and row.status in UNRESOLVED:
        _tell(connection, task, row, announce)


def withdraw(connection: Connection, task: Record, finding_id: str) -> None:
    """The task that first reported it no longer does: it was another finding under a second signature."""
    if (known := _lock(connection, task, finding_id)) and known.first_job_id == known.last_job_id == task.id:
        connection.execute(findings.delete().where(findings.c.seq == known.seq))


def record_replay(connection: Connection, task: Record, finding_id: str, *, crashes: bool, announce: bool) -> None:
    """A task ran the finding's input against its own source. A dismissal stands either way."""
    known = _lock(connection, task, finding_id)
    if known is None or known.status not in (("fixed",) if crashes else UNRESOLVED):
        return
    source = task.spec["code_url"] + (f" at {task.commit[:12]}" if task.commit else "")
    reason = f"{'Crashes again' if crashes else 'No longer crashes'} in {source} (task {task.id})."
    row = update(connection, known, status="regressed" if crashes else "fixed", reason=reason)
    _tell(connection, task, row, announce and crashes)


def _lock(connection: Connection, task: Record, finding_id: str) -> Record | None:
    exclude_others(connection, Lock.FINDINGS)
    query = findings.select().where(findings.c.id == finding_id, findings.c.repository == task.repository)
    return connection.execute(query.with_for_update()).first()


def _tell(connection: Connection, task: Record, row: Record, announce: bool) -> None:
    events.add(connection, task.id, "finding", {"id": row.id, "status": row.status, "verdict": row.verdict})
    if announce and row.verdict == "real_bug":
        update(connection, row, announce_at=0, announce_tries=0)


def due_announcement(connection: Connection, *, lock: bool = False) -> Record | None:
    query = findings.select().where(findings.c.announce_at <= now(connection)).order_by(findings.c.seq).limit(1)
    return connection.execute(query.with_for_update(skip_locked=True) if lock else query).first()
