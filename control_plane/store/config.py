"""One JSON document of settings that all replicas share."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from control_plane.store.database import Lock, exclude_others
from control_plane.store.schema import config

VERSION = 1


def get(connection: Connection) -> dict[str, Any]:
    return connection.scalar(sa.select(config.c.document).where(config.c.version == VERSION)) or {}


def update(connection: Connection, edit: Callable[[dict[str, Any]], dict[str, Any]]) -> dict[str, Any]:
    exclude_others(connection, Lock.CONFIG)
    document = edit(get(connection))
    connection.execute(config.delete().where(config.c.version == VERSION))
    connection.execute(config.insert().values(version=VERSION, document=document))
    return document
