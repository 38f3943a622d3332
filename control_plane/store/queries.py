"""Paging and abbreviated ids, shared by tasks and findings."""

import re
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from control_plane.store.schema import Record
from stage_runner.contracts.base import ProblemError

MAX_PAGE = 500
SELECTIVE = {"repository", "batch_id"}


def page(
    connection: Connection,
    table: sa.Table,
    wanted: dict[str, str],
    cursor: str | None,
    limit: int,
    *conditions: sa.ColumnElement[bool],
    columns: Sequence[sa.ColumnElement[Any]] = (),
) -> tuple[Sequence[Record], str | None]:
    """Newest first. Rows added meanwhile do not shift later pages."""
    if not 1 <= limit <= MAX_PAGE:
        raise ProblemError("bad_limit", f"A page holds 1 to {MAX_PAGE} items.")
    query = sa.select(*columns or table.c).where(*conditions)
    for name, value in wanted.items():
        # SQLite keeps no statistics, and would as soon walk every task of one kind as those of one repository.
        hide_index = name not in SELECTIVE and not SELECTIVE.isdisjoint(wanted)
        query = query.where((table.c[name] + "" if hide_index else table.c[name]) == value)
    if cursor is not None:
        if not re.fullmatch("[0-9]{1,18}", cursor):
            raise ProblemError("bad_cursor", "That is not a cursor.", "Pass the `next_cursor` of the page before.")
        query = query.where(table.c.seq < int(cursor))
    rows = connection.execute(query.order_by(table.c.seq.desc()).limit(limit + 1)).all()
    return rows[:limit], str(rows[limit - 1].seq) if len(rows) > limit else None


def complete(connection: Connection, prefix: str, what: str, *columns: sa.Column[str]) -> str:
    """The one id, in any of the columns, that starts with `prefix`."""
    found: set[str] = set()
    if re.fullmatch(r"[\w-]{4,120}", prefix, re.ASCII):
        for column in columns:
            following = sa.select(column).where(column >= prefix).distinct().order_by(column).limit(2)
            found.update(value for value in connection.scalars(following) if value.startswith(prefix))
    if prefix in found:
        return prefix
    if not found:
        remedy = "Give four characters of its id or more." if len(prefix) < 4 else f"`harrow {what}s` lists them."
        raise ProblemError("not_found", f"There is no {what} {prefix[:120]!r}.", remedy)
    if len(found) > 1:
        raise ProblemError("bad_id", f"More than one {what} starts with {prefix!r}.", "Give more of the id.")
    return found.pop()


def count_by_status(connection: Connection, table: sa.Table) -> dict[str, int]:
    query = sa.select(table.c.status, sa.func.count()).group_by(table.c.status)
    return {row[0]: row[1] for row in connection.execute(query)}
