"""What a new task gets from earlier tasks on its repository, in inputs/earlier."""

from contextlib import suppress
from pathlib import Path

from control_plane import untrusted
from control_plane.kinds import KINDS
from control_plane.output import OutputFolder
from control_plane.store import findings, tasks
from control_plane.store.database import Store
from control_plane.store.schema import Record
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.task import TaskSpec

MAX_FOLDER_FILES = 500_000
MAX_FOLDER_BYTES = 2 << 30
MAX_FINDINGS = 200
MAX_FINDING_FILES = 200
MAX_FINDING_BYTES = 64 << 20


def place(store: Store, output: OutputFolder, spec: TaskSpec, folder: TaskFolder) -> str | None:
    """Returns the task whose corpus was taken."""
    assert spec.repository
    inherits = KINDS[spec.kind].inherits
    if inherits == "finding":
        with store.read() as connection:
            finding = findings.get(connection, spec.finding or "", spec.repository)
        if not _place_finding(output, finding, folder):
            message = f"The files of finding {finding.id} are gone, with task {finding.last_job_id}."
            raise ProblemError("conflict", message, "Fuzz the repository again.")
    if inherits in ("cache", "downloads") and not spec.fresh:
        _place_cache(store, output, spec, folder)
    if inherits != "repository" or spec.fresh:
        return None
    with store.read() as connection:
        known = findings.worth_replaying(connection, spec.repository, MAX_FINDINGS)
        earlier = tasks.latest_corpus(connection, spec.repository)
    for finding in known:
        _place_finding(output, finding, folder)
    if earlier is None:
        return None
    old = output.task(earlier.folder)
    if _is_same_source(earlier, spec):
        _place_files(old, old.cache, folder)
    _place_constraints(old, folder)
    return earlier.id if _place_files(old, old.corpora, folder) else None


def _place_cache(store: Store, output: OutputFolder, spec: TaskSpec, folder: TaskFolder) -> None:
    with store.read() as connection:
        earlier = tasks.latest_success(connection, spec.repository or "", spec.kind)
    if earlier and (KINDS[spec.kind].inherits == "downloads" or _is_same_source(earlier, spec)):
        old = output.task(earlier.folder)
        _place_files(old, old.cache, folder)


def last_on_same_source(store: Store, output: OutputFolder, spec: TaskSpec) -> TaskFolder | None:
    """Of a kind that is run again and again on one tree."""
    if KINDS[spec.kind].inherits != "cache" or spec.fresh:
        return None
    with store.read() as connection:
        earlier = tasks.latest_success(connection, spec.repository or "", spec.kind)
    return output.task(earlier.folder) if earlier and _is_same_source(earlier, spec) else None


def _is_same_source(earlier: Record, spec: TaskSpec) -> bool:
    """Any checkout can claim a repository's name, and a planted build is worse than a planted corpus."""
    return (earlier.spec["code_url"], earlier.spec["image"]) == (spec.code_url, spec.image)


def _place_finding(output: OutputFolder, finding: Record, folder: TaskFolder) -> int:
    old = output.task(finding.folder)
    report = (old.crashes / finding.id).relative_to(old.root)
    return untrusted.copy_files(
        old.root, report, folder.earlier / report, max_files=MAX_FINDING_FILES, max_bytes=MAX_FINDING_BYTES
    )


def _place_constraints(old: TaskFolder, folder: TaskFolder) -> None:
    folder.earlier.mkdir(exist_ok=True)
    with suppress(OSError), untrusted.open_file(old.root, old.constraint_memory.relative_to(old.root)) as file:
        if len(content := file.read(untrusted.MAX_DOCUMENT_BYTES + 1)) <= untrusted.MAX_DOCUMENT_BYTES:
            (folder.earlier / old.constraint_memory.name).write_bytes(content)


def _place_files(old: TaskFolder, part: Path, folder: TaskFolder) -> int:
    destination = folder.earlier / part.name
    return untrusted.copy_files(
        old.root, part.relative_to(old.root), destination, max_files=MAX_FOLDER_FILES, max_bytes=MAX_FOLDER_BYTES
    )
