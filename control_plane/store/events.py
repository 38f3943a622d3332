"""Each task's feed. Writers hold the task's row, so a reader that follows the ids misses nothing."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from control_plane.store.database import now
from control_plane.store.schema import events
from control_plane.views import Event, EventType, Sample


def add(connection: Connection, task_id: str, kind: EventType, data: dict[str, Any]) -> None:
    connection.execute(events.insert().values(task_id=task_id, time=now(connection), type=kind, data=data))


def after(connection: Connection, task_id: str, last_seen: int, limit: int) -> list[Event]:
    query = events.select().where(events.c.task_id == task_id, events.c.id > last_seen)
    return [
        Event(id=row.id, time=datetime.fromtimestamp(row.time, UTC), type=row.type, data=row.data)
        for row in connection.execute(query.order_by(events.c.id).limit(limit))
    ]


def samples(connection: Connection, task_id: str) -> list[Sample]:
    query = sa.select(events.c.data).where(events.c.task_id == task_id, events.c.type == "sample")
    return [Sample.model_validate(data) for data in connection.scalars(query.order_by(events.c.id))]
