"""LangGraph's checkpointers, made to write inside our transaction.

A checkpoint then commits together with the stages that it asks for, behind the same fence, and on a connection that
the pool has just checked.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from sqlalchemy import Connection

from control_plane.store.database import Store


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
