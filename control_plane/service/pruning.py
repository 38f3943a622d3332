"""Removing old tasks with their checkpoints, records and folders, and the kernels that only they used."""

from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import Connection

from control_plane import untrusted
from control_plane.output import OutputFolder
from control_plane.service.inheritance import MAX_FINDING_BYTES, MAX_FINDING_FILES
from control_plane.store import tasks as task_store
from control_plane.store.database import Store, now
from control_plane.store.findings import UNRESOLVED
from control_plane.store.schema import Record, findings, submissions, tasks
from control_plane.views import PruneReport
from stage_runner.contracts.livepatch import DOWNLOAD_MARK, KERNEL_CACHE, download_mark

TASKS_PER_TRANSACTION = 100
TRASH_PREFIX = "_trash-"  # not a folder of its own, which a full volume would refuse to make


def prune(store: Store, output: OutputFolder, older_than_seconds: float, *, dry_run: bool = False) -> PruneReport:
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
                _remove(connection, output, row)
        if not rows:
            break
        after = rows[-1].seq
    report.kernels = _prune_kernels(store, output, report)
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
    if row.resumable and row.asked is not None:  # no other has a checkpoint, and LangGraph is slow to import
        from control_plane.store import checkpoints

        checkpoints.saver(connection).delete_thread(row.id)
    connection.execute(tasks.delete().where(tasks.c.id == row.id))
    if not task_store.of_job(connection, job_id := row.batch_id or row.id):
        connection.execute(submissions.delete().where(submissions.c.job_id == job_id))
    for path in (output.task(row.folder).root, output.records(row.id)):
        _throw_away(path, output)
    _keep_fixed_findings(connection, output, row)


def _keep_fixed_findings(connection: Connection, output: OutputFolder, row: Record) -> None:
    """Later tasks replay these to notice a regression. A full volume must not stop the pruning that cures it."""
    folder = output.task(row.folder)
    trash = output.root / f"{TRASH_PREFIX}{folder.root.name}"
    fixed = sa.select(findings.c.id).where(findings.c.last_job_id == row.id, findings.c.status == "fixed")
    for report in (folder.crashes / finding_id for finding_id in connection.scalars(fixed)):
        with suppress(OSError):
            relative = report.relative_to(folder.root)
            untrusted.copy_files(trash, relative, report, max_files=MAX_FINDING_FILES, max_bytes=MAX_FINDING_BYTES)


def _prune_kernels(store: Store, output: OutputFolder, report: PruneReport) -> list[str]:
    """Not one that was copied here, which may not be had again; nor any behind a link, which others may share."""
    cache = output.root / KERNEL_CACHE
    downloaded = [] if cache.is_symlink() else [kernel for kernel in sorted(cache.glob("[!.]*")) if _is_own(kernel)]
    if not downloaded:
        return []
    with store.write() as connection:
        users = sa.select(tasks.c.id, tasks.c.spec["kernel"].as_string()).where(tasks.c.kind == "livepatch")
        gone = set(report.removed)
        used = {kernel for task_id, kernel in connection.execute(users) if task_id not in gone}
        unused = [kernel for kernel in downloaded if kernel.name not in used]
        for kernel in [] if report.dry_run else unused:
            _throw_away(kernel, output)
    return [kernel.name for kernel in unused]


def _is_own(kernel: Path) -> bool:
    with suppress(OSError), untrusted.open_file(kernel, DOWNLOAD_MARK) as file:
        return file.read(100) == download_mark(kernel)
    return False


def _throw_away(path: Path, output: OutputFolder) -> None:
    with suppress(FileNotFoundError):
        path.rename(output.root / f"{TRASH_PREFIX}{path.name}")
