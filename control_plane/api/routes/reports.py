"""A task's harnesses, coverage, crashes and transcript, read from its folder and validated."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from control_plane.api.files import BINARY_REPLY, send_file
from control_plane.api.installation import Here, Id, Limit, Text
from control_plane.service import reports
from control_plane.service.reports import LAYOUT, CoverageReport, CrashReport, SourceView, TranscriptPage
from stage_runner.contracts.base import Name
from stage_runner.contracts.harnesses import HarnessIndex
from stage_runner.contracts.proposals import LEDGER, Ledger

router = APIRouter(tags=["reports"])


@router.get("/task/{job_id}/harnesses")
def list_harnesses(here: Here, job_id: Id) -> HarnessIndex:
    """Each one's `source` is an artifact."""
    return reports.document(here.service.folder(job_id), LAYOUT.harness_index, HarnessIndex) or HarnessIndex()


@router.get("/task/{job_id}/coverage")
def read_coverage(here: Here, job_id: Id) -> CoverageReport | None:
    """Totals by file, and the frontier. Null until coverage is first measured."""
    return reports.coverage(here.service.folder(job_id))


@router.get("/task/{job_id}/source")
def locate_source(here: Here, job_id: Id, file: Text) -> SourceView:
    """Which artifact has the text of a file that a stack or the coverage names, and which of its lines ran."""
    return reports.source(here.service.folder(job_id), file)


@router.get("/task/{job_id}/transcript")
def read_transcript(
    here: Here, job_id: Id, cursor: Annotated[str, Query(pattern=r"^[0-9]{1,12}$")] = "0", limit: Limit = 50
) -> TranscriptPage:
    """Every exchange with the model, oldest first."""
    return reports.transcript(here.service.folder(job_id), int(cursor), limit)


@router.get("/task/{job_id}/proposals")
def list_proposals(here: Here, job_id: Id) -> Ledger:
    """What became of each thing that the model proposed in a fuzz task."""
    return reports.document(here.service.folder(job_id), LAYOUT.fuzz / LEDGER, Ledger) or Ledger()


@router.get("/task/{job_id}/crashes/{crash_id}")
def read_crash(here: Here, job_id: Id, crash_id: Name) -> CrashReport:
    """The verdict, evidence, stacks and reproduction of one of the task's findings, false positives included."""
    return reports.crash(here.service.folder(job_id), crash_id)


@router.get("/task/{job_id}/crashes/{crash_id}/bundle", response_class=StreamingResponse, responses=BINARY_REPLY)
def download_crash(here: Here, job_id: Id, crash_id: Name) -> StreamingResponse:
    """A zip of its reports, input, reproducer and harness."""
    return send_file(reports.bundle(here.service.folder(job_id), crash_id), f"{crash_id}.zip", download=True)
