"""The tables. Times are Unix seconds by the database's clock, which all replicas share."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Row,
    Table,
    Text,
    UniqueConstraint,
)

REVISION = "0003"  # the newest migration; knowing it saves importing Alembic on every start

Record = Row[*tuple[Any, ...]]

metadata = MetaData()
Serial = BigInteger().with_variant(Integer, "sqlite")
Json = JSON(none_as_null=True)

tasks = Table(
    "tasks",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("batch_id", Text),
    Column("repository", Text, nullable=False),
    Column("folder", Text, nullable=False),  # its name inside the output folder
    Column("spec", Json, nullable=False),
    Column("credentials", Text),  # taken out of the URL, and erased once the source is fetched
    Column("started_from", Text),
    Column("commit", Text),
    Column("stage", Text),
    Column("asked", Json),  # keys of the stages that the graph waits for; null before the graph starts
    Column("progress", Json),
    Column("result", Json),
    Column("brief_result", Json),  # for lists, where the result is large
    Column("error", Json),
    Column("has_corpus", Boolean, nullable=False, default=False),
    Column("resumable", Boolean, nullable=False, default=True),
    Column("stop_requested", Boolean, nullable=False, default=False),
    Column("foreground", Boolean, nullable=False, default=False),  # a CLI drives it, and no server takes it
    Column("holder", Text),
    Column("epoch", Integer, nullable=False, default=0),  # the fencing token: grows with every change of holder
    Column("renewed_at", Double, nullable=False, default=0),
    Column("expires_at", Double, nullable=False, default=0),
    Column("elapsed_seconds", Double, nullable=False, default=0),
    Column("tokens_used", BigInteger, nullable=False, server_default="0"),
    Column("model_usage", Json),
    Column("created_at", Double, nullable=False),
    Column("finished_at", Double),
    Index("tasks_by_status", "status", "seq"),
    Index("tasks_by_kind", "kind", "seq"),
    Index("tasks_by_repository", "repository", "seq"),
    Index("tasks_by_batch", "batch_id", "seq"),
    Index("tasks_by_holder", "holder"),
    Index("tasks_by_tokens", "tokens_used"),
    sqlite_autoincrement=True,
)

stages = Table(
    "stages",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("task_id", Text, ForeignKey("tasks.id", ondelete="CASCADE"), nullable=False),
    Column("stage", Text, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("shard", Integer, nullable=False),
    Column("params", Json, nullable=False),
    Column("seconds", Double, nullable=False),
    Column("cores", Integer, nullable=False),
    Column("memory_mb", Integer, nullable=False),
    Column("status", Text, nullable=False, default="waiting"),
    Column("retry", Integer, nullable=False, default=0),  # names the try; grows after a fault or a stop
    Column("faults", Integer, nullable=False, default=0),
    Column("began_at_elapsed", Double),  # on the task's own clock, which stands still while the task does
    Column("progress", Json),
    Column("problem", Json),
    Column("result", Json),
    Column("started_at", Double),
    Column("finished_at", Double),
    UniqueConstraint("task_id", "stage", "attempt", "shard", name="one_result_per_stage"),
)

events = Table(
    "events",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("task_id", Text, ForeignKey("tasks.id", ondelete="CASCADE"), nullable=False),
    Column("time", Double, nullable=False),
    Column("type", Text, nullable=False),
    Column("data", Json, nullable=False),
    Index("events_by_task", "task_id", "id"),
)

findings = Table(
    "findings",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("id", Text, nullable=False),
    Column("repository", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("reason", Text, nullable=False, default=""),
    Column("verdict", Text, nullable=False),
    Column("details", Json, nullable=False),  # the Finding, as the last task gave it
    Column("first_job_id", Text, nullable=False),
    Column("last_job_id", Text, nullable=False),
    Column("folder", Text, nullable=False),  # of the last task
    Column("first_seen", Double, nullable=False),
    Column("last_seen", Double, nullable=False),
    Column("announce_at", Double),  # when the webhook is next due; null once it has been told
    Column("announce_tries", Integer, nullable=False, default=0),
    UniqueConstraint("id", "repository", name="one_finding_per_repository"),
    Index("findings_by_repository", "repository", "seq"),
    Index("findings_by_last_job", "last_job_id"),
    Index("findings_to_announce", "announce_at"),
)

submissions = Table(
    "submissions",
    metadata,
    Column("key", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False),
    Column("job_id", Text, nullable=False),
    Index("submissions_by_job", "job_id"),
)

config = Table(
    "config",
    metadata,
    Column("version", Integer, primary_key=True, autoincrement=False),  # of the document's format
    Column("document", Json, nullable=False),
)
