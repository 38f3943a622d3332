"""LangGraph's checkpointers, made to write inside our transaction.

A checkpoint then commits together with the stages that it asks for, behind the same fence, and on a connection that
the pool has just checked.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import sqlalchemy as sa
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from sqlalchemy import Connection

from control_plane.store.database import Store

# Each has `thread_id` and `checkpoint_id`, which grows. Postgres keeps channels' values apart, by growing version.
TABLES = {"sqlite": ["writes", "checkpoints"], "postgresql": ["checkpoint_writes", "checkpoints"]}
OLDER = "checkpoint_id < (SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id = :task)"
OLDER_VALUES = """
    DELETE FROM checkpoint_blobs AS old WHERE thread_id = :task AND version <> (
        SELECT checkpoint -> 'channel_versions' ->> old.channel FROM checkpoints WHERE thread_id = :task
    )
"""


class _SqliteSaverInTransaction(SqliteSaver):
    @contextmanager
    def cursor(self, transaction: bool = True) -> Iterator[sqlite3.Cursor]:
        with self.lock, closing(self.conn.cursor()) as cursor:
            yield cursor


def saver(connection: Connection) -> BaseCheckpointSaver[str]:
    driver: Any = connection.connection.driver_connection
    if connection.dialect.name == "sqlite":
        return _SqliteSaverInTransaction(driver)
    from langgraph.checkpoint.postgres import PostgresSaver

    return PostgresSaver(driver)


def create_tables(store: Store) -> None:
    """The checkpointers keep their own schema, and cannot change it inside a transaction."""
    with store.schema_lock() as connection:
        checkpointer: Any = saver(connection)
        checkpointer.setup()


def keep_latest(connection: Connection, task_id: str) -> None:
    """A task only ever goes on from its last checkpoint, and each one holds its whole state.

    LangGraph's own `prune` is not for SQLite, and cannot run inside a transaction.
    """
    for table in TABLES[connection.dialect.name]:
        connection.execute(sa.text(f"DELETE FROM {table} WHERE thread_id = :task AND {OLDER}"), {"task": task_id})
    if connection.dialect.name == "postgresql":
        connection.execute(sa.text(OLDER_VALUES), {"task": task_id})
