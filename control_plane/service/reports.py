"""A task's harnesses, coverage and crashes, from its folder. A repository's code could have written any of it."""

import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from typing import IO, TypeVar

from control_plane import untrusted
from skills.transcript import Exchange
from stage_runner.contracts.base import Model, ProblemError
from stage_runner.contracts.coverage import CoverageSummary, CoverageTotals, FileCoverage, Frontier
from stage_runner.contracts.crashes import Evidence, Finding, FindingRecord, Reproduction, Sample, Trace, Triage
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.models import TRANSCRIPT
from stage_runner.contracts.proposals import Opinion

M = TypeVar("M", bound=Model)

MAX_REPORT_BYTES = 64 << 20
MAX_BUNDLE_FILES = 200
LAYOUT = TaskFolder(Path())  # gives paths relative to any task's folder
SUMMARY = LAYOUT.coverage / "summary.json"
# What was compiled comes first, since a build may change or generate a source file.
SOURCE_ROOTS = (LAYOUT.work / "tree", LAYOUT.source, LAYOUT.generated, LAYOUT.root)


class FileTotals(CoverageTotals):
    file: str


class CoverageReport(Model):
    final: bool  # until the task's report, lines are not counted
    totals: CoverageTotals
    files: list[FileTotals]
    frontier: Frontier  # without its table of every function
    unknown_inputs: int = 0
    unmeasured_harnesses: list[str] = []


class SourceView(Model):
    path: str  # of the artifact that has its text
    coverage: FileCoverage | None


class CrashReport(Model):
    finding: Finding | None  # None until it is judged
    reason: str
    duplicate_of: str | None
    harness: str
    trace: Trace
    evidence: list[Evidence]
    calls: list[str]  # the fewest that still crash
    reproduction: Reproduction | None
    opinion: Opinion | None  # a model's, which decides nothing
    sample: str  # the folder of the raw report, under `samples/`
    files: list[str]  # in the crash's folder, and in its bundle


class TranscriptPage(Model):
    items: list[Exchange]
    next_cursor: str | None = None


def document(root: Path, relative: PurePath, model: type[M]) -> M | None:
    """None if no stage has written it yet."""
    try:
        return untrusted.read_document(root, relative, model, MAX_REPORT_BYTES)
    except FileNotFoundError:
        return None
    except (OSError, ValueError):
        raise _damaged(relative) from None


def _damaged(relative: PurePath | str) -> ProblemError:
    remedy = "Something other than Harrow wrote it. Submit a new task."
    return ProblemError("conflict", f"{relative} in the task's folder is damaged.", remedy)


def transcript(root: Path, offset: int, limit: int) -> TranscriptPage:
    """The cursor is an offset into the file. A line that is still being written is left for later."""
    page = TranscriptPage(items=[])
    try:
        with untrusted.open_file(root, TRANSCRIPT) as file:
            position = file.seek(offset)
            while (line := file.readline(MAX_REPORT_BYTES)).endswith(b"\n"):
                if len(page.items) == limit or position - offset > untrusted.MAX_DOCUMENT_BYTES:
                    page.next_cursor = str(position)
                    break
                position += len(line)
                page.items.append(Exchange.model_validate_json(line))
    except FileNotFoundError:
        pass
    except (OSError, ValueError):
        raise _damaged(TRANSCRIPT) from None
    return page


def coverage(root: Path) -> CoverageReport | None:
    summary, frontier = document(root, SUMMARY, CoverageSummary), document(root, LAYOUT.frontier, Frontier)
    if frontier is None:
        return None
    brief = frontier.model_copy(update={"functions": [], "wanted_calls": {}})
    if summary is None:
        return CoverageReport(final=False, totals=frontier.totals, files=_files_so_far(frontier), frontier=brief)
    return CoverageReport(
        final=True,
        totals=summary.totals,
        files=[FileTotals(**file.model_dump(include=set(FileTotals.model_fields))) for file in summary.files],
        frontier=brief,
        unknown_inputs=summary.unknown_inputs,
        unmeasured_harnesses=summary.unmeasured_harnesses,
    )


def _files_so_far(frontier: Frontier) -> list[FileTotals]:
    files: dict[str, FileTotals] = {}
    for function in frontier.functions:
        totals = files.setdefault(function.file, FileTotals(file=function.file))
        totals.branches.covered += function.branches.covered
        totals.branches.total += function.branches.total
        totals.functions.covered += function.entered
        totals.functions.total += 1
    return [files[name] for name in sorted(files)]


def source(root: Path, file: str) -> SourceView:
    """`file` is named as in a stack or in the coverage."""
    summary = document(root, SUMMARY, CoverageSummary) or CoverageSummary()
    measured = next((each for each in summary.files if each.file == file), None)
    candidates = [os.path.normpath(folder / file) for folder in SOURCE_ROOTS]
    for path in [measured.source, *candidates] if measured else candidates:
        with suppress(OSError), untrusted.open_file(root, path):
            return SourceView(path=path, coverage=measured)
    raise ProblemError("not_found", "The task has no such source file.")


def crash(root: Path, crash_id: str) -> CrashReport:
    folder = LAYOUT.crashes / crash_id
    record = document(root, folder / "finding.json", FindingRecord)
    triage = document(root, folder / "crash_triage.json", Triage) or Triage()
    reproduction = document(root, folder / "repro_context.json", Reproduction)
    judgement = triage.best if triage.judgements else None
    if record:
        judgement = next((each for each in triage.judgements if each.sample == record.sample), None)
    sample = _sample(root, folder, record.sample if record else judgement.sample if judgement else None)
    is_replayed = reproduction and reproduction.sample == sample.name
    return CrashReport(
        finding=record.finding if record else None,
        reason=record.reason if record else judgement.reason if judgement else "",
        duplicate_of=record.duplicate_of if record else None,
        harness=sample.harness,
        trace=record.trace if record else sample.trace,
        evidence=(judgement.evidence if judgement else [])
        + (reproduction.evidence if reproduction and is_replayed else []),
        calls=judgement.calls if judgement else [],
        reproduction=reproduction,
        opinion=document(root, folder / "model_opinion.json", Opinion),
        sample=sample.name,
        files=[str(path.relative_to(folder)) for path in _bundled(root, folder)],
    )


def _sample(root: Path, folder: PurePath, name: str | None) -> Sample:
    for path, _ in untrusted.walk_files(root, folder / "samples"):
        if path.name == "sample.json" and name in (None, path.parent.name) and (sample := document(root, path, Sample)):
            return sample
    raise ProblemError("not_found", "The task has no such crash.")


def bundle(root: Path, crash_id: str) -> IO[bytes]:
    """A zip of all that a maintainer needs: the reports, the input, the reproducer and the harness."""
    paths = list(_bundled(root, LAYOUT.crashes / crash_id))
    if not paths:
        raise ProblemError("not_found", "The task has no such crash.")
    packed = tempfile.TemporaryFile()  # noqa: SIM115 - the caller closes it
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in paths:
            name = str(path.relative_to(LAYOUT.crashes))
            with suppress(FileNotFoundError), untrusted.open_file(root, path) as file, archive.open(name, "w") as entry:
                shutil.copyfileobj(file, entry)
    return packed


def _bundled(root: Path, folder: PurePath) -> Iterator[PurePath]:
    room, places = MAX_REPORT_BYTES, MAX_BUNDLE_FILES
    for path, status in untrusted.walk_files(root, folder):
        is_wanted = path.relative_to(folder).parts[0] not in ("samples", "inputs", "hits") and str(path).isprintable()
        if is_wanted and places and status.st_size <= room:
            room, places = room - status.st_size, places - 1
            yield path
