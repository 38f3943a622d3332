"""Removing old tasks with their checkpoints, records and folders."""

from contextlib import suppress

import sqlalchemy as sa
from sqlalchemy import Connection

from control_plane import untrusted
from control_plane.output import OutputFolder
from control_plane.store import tasks as task_store
from control_plane.store.database import Store, now
from control_plane.store.findings import UNRESOLVED
from control_plane.store.schema import Record, findings, submissions, tasks
from control_plane.views import PruneReport

TASKS_PER_TRANSACTION = 100
TRASH_PREFIX = "_trash-"  # not a folder of its own, which a full volume would refuse to make


def prune(store: Store, output: OutputFolder, older_than_seconds: float, *, dry_run: bool = False) -> PruneReport:
    from control_plane.store import checkpoints

    checkpoints.create_tables(store)
    report = PruneReport(removed=[], kept={}, dry_run=dry_run)
    after = 0
    while True:
        with store.write() as connection:
            is_old = tasks.c.finished_at <= now(connection) - older_than_seconds
            query = tasks.select().where(is_old, tasks.c.seq > after).order_by(tasks.c.seq)
            rows = connection.execute(query.limit(TASKS_PER_TRANSACTION).with_for_update()).all()
            reasons = {row.id: _reason_to_keep(connection, row) for row in rows}
            report.kept |= {task_id: reason for task_id, reason in reasons.items() if reason}
            doomed = [row for row in rows if not reasons[row.id]]
            report.removed += [row.id for row in doomed]
            for row in [] if dry_run else doomed:
                checkpoints.saver(connection).delete_thread(row.id)
                _remove(connection, output, row)
        if not rows:
            break
        after = rows[-1].seq
    untrusted.remove_trees(list(output.root.glob(f"{TRASH_PREFIX}*")))
    return report


def _reason_to_keep(connection: Connection, row: Record) -> str | None:
    unresolved = sa.select(findings.c.id).where(findings.c.last_job_id == row.id, findings.c.status.in_(UNRESOLVED))
    if finding_id := connection.scalar(unresolved.limit(1)):
        return f"it holds the report of open finding {finding_id}"
    if row.has_corpus and (latest := task_store.latest_corpus(connection, row.repository)) and latest.id == row.id:
        return f"it holds the latest corpus of {row.repository}"
    return None


def _remove(connection: Connection, output: OutputFolder, row: Record) -> None:
    """Renaming is instant, so the slow deletion happens outside the transaction, and is caught up after a kill."""
    connection.execute(tasks.delete().where(tasks.c.id == row.id))
    if not task_store.of_job(connection, job_id := row.batch_id or row.id):
        connection.execute(submissions.delete().where(submissions.c.job_id == job_id))
    for path in (output.task(row.folder).root, output.records(row.id)):
        with suppress(FileNotFoundError):
            path.rename(output.root / f"{TRASH_PREFIX}{path.name}")
