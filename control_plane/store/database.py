"""Connections, transactions and migration, and the few places where SQLite and Postgres differ."""

import fcntl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, exc

from control_plane.store.schema import REVISION
from stage_runner.contracts.base import Problem, ProblemError


class Lock(IntEnum):
    """Postgres advisory locks. SQLite needs none, as it has one writer at a time."""

    MIGRATION = 0x48617200
    QUEUE = 0x48617201
    SUBMISSION = 0x48617202
    FINDINGS = 0x48617203
    CONFIG = 0x48617204


def is_unavailable(failure: BaseException) -> bool:
    """The database is away, busy or full: worth trying again, and no fault of the task at hand."""
    # The checkpointers use the drivers directly, whose errors have the DB-API's names but no common base.
    names = {kind.__name__ for kind in type(failure).__mro__}
    return isinstance(failure, exc.TimeoutError) or bool(
        names & {"OperationalError", "InterfaceError", "InternalError"}
    )


def describe(failure: Exception) -> Problem:
    """Without the statement, whose parameters may be secret."""
    cause = str(getattr(failure, "orig", failure)).strip().partition("\n")[0]
    if "is full" in cause or "No space left" in cause:
        return Problem(code="disk_full", message=f"The database cannot grow: {cause}", remedy="Free some space.")
    remedy = "Check HARROW_DATABASE_URL or HARROW_HOME, and that the database is up and its disk has room."
    return Problem(code="database_unavailable", message=f"The database cannot be used: {cause}", remedy=remedy)


class Store:
    def __init__(self, url: str) -> None:
        self.engine = _engine(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self.changed = threading.Event()  # wakes a scheduler in this process
        try:
            self._migrate()
        except exc.DBAPIError as failure:
            raise ProblemError(**describe(failure).model_dump()) from None

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            if self.is_sqlite:
                # Taking the lock up front makes a writer wait its turn; upgrading a read would fail at once.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def schema_lock(self) -> Iterator[Connection]:
        """Excludes other processes that create tables. The connection commits each statement by itself."""
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            if self.is_sqlite:
                with Path(f"{self.engine.url.database}.lock").open("w") as file:
                    fcntl.flock(file, fcntl.LOCK_EX)
                    yield connection
                return
            # A blocked waiter would hold a snapshot, and CREATE INDEX CONCURRENTLY would wait for it in turn.
            while not connection.scalar(sa.select(sa.func.pg_try_advisory_lock(Lock.MIGRATION.value))):
                time.sleep(0.05)
            try:
                yield connection
            finally:
                connection.execute(sa.select(sa.func.pg_advisory_unlock(Lock.MIGRATION.value)))

    def close(self) -> None:
        self.engine.dispose()

    def _migrate(self) -> None:
        if self._revision() == REVISION:
            return
        from alembic import command, config, util

        settings = config.Config()
        settings.set_main_option("script_location", "control_plane.store:migrations")
        with self.schema_lock() as outside:
            if self.is_sqlite:
                outside.exec_driver_sql("PRAGMA journal_mode=WAL")
            with self.write() as connection:
                settings.attributes["connection"] = connection
                try:
                    command.upgrade(settings, "head")
                except util.CommandError:
                    message = "The database was written by a newer release of Harrow."
                    raise ProblemError("database_too_new", message, "Upgrade Harrow.") from None

    def _revision(self) -> str | None:
        with self.read() as connection:
            if not sa.inspect(connection).has_table("alembic_version"):
                return None
            return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def now(connection: Connection) -> sa.ColumnElement[float]:
    if connection.dialect.name == "sqlite":
        return sa.literal_column("((julianday('now') - 2440587.5) * 86400.0)", sa.Double)
    return sa.literal_column("date_part('epoch', statement_timestamp())", sa.Double)


def exclude_others(connection: Connection, lock: Lock) -> None:
    """Until the end of this write transaction."""
    if connection.dialect.name != "sqlite":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(lock.value)))


def _engine(text: str) -> sa.Engine:
    remedy = "Write HARROW_DATABASE_URL as postgresql://user:password@host/name or sqlite:////path/to/harrow.db."
    try:
        url = sa.make_url(text)
    except (exc.ArgumentError, ValueError):
        raise ProblemError("bad_setting", "The database URL cannot be read.", remedy) from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return _postgres(url)
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return _sqlite(url)
    raise ProblemError("bad_setting", "The database must be Postgres or an SQLite file.", remedy)


def _postgres(url: sa.URL) -> sa.Engine:
    patience = {"connect_timeout": "5", "keepalives_idle": "10", "keepalives_interval": "5", "keepalives_count": "3"}
    url = url.set(drivername="postgresql+psycopg", query={**patience, **url.query})
    engine = sa.create_engine(url, pool_pre_ping=True, pool_size=8, max_overflow=16, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # A replica that freezes inside a transaction must not keep its tasks' rows locked.
        connection.execute("SET idle_in_transaction_session_timeout = '30s'")
        connection.commit()

    return engine


def _sqlite(url: sa.URL) -> sa.Engine:
    file = Path(str(url.database))
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not file.exists():
        file.touch(mode=0o600)  # it holds credentials
    engine = sa.create_engine(url, connect_args={"timeout": 30}, max_overflow=-1, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute("PRAGMA foreign_keys=ON")
        connection.execute("PRAGMA synchronous=NORMAL")

    return engine
