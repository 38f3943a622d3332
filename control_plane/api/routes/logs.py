"""The output of a task's stages. `stage` is a key such as `run-2-0`."""

import io
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from control_plane.api.files import BINARY_REPLY, send_file
from control_plane.api.installation import Here, Id, Text
from control_plane.service import log_lines
from control_plane.views import LogChunk, LogLines
from stage_runner.contracts.base import Line, Model

router = APIRouter(tags=["logs"])

MAX_LINES = 1000
LineNumber = Annotated[int, Query(ge=1, le=2**40)]


class LogMatch(Model):
    line: int | None


@router.get("/task/{job_id}/logs/{stage}")
def read_log(here: Here, job_id: Id, stage: Text, offset: Annotated[int, Query(ge=0, le=2**40)] = 0) -> LogChunk:
    """`stage` is a key such as `run-2-0`. To follow a log, ask again from `next_offset`."""
    return here.service.log(job_id, stage, offset)


@router.get("/task/{job_id}/logs/{stage}/lines")
def read_log_lines(
    here: Here, job_id: Id, stage: Text, first: LineNumber = 1, count: Annotated[int, Query(ge=0, le=MAX_LINES)] = 200
) -> LogLines:
    """Some lines, each cut at 4 KB, and how many there are."""
    return log_lines.read_lines(here.service.log_file(job_id, stage), first, count)


@router.get("/task/{job_id}/logs/{stage}/find")
def find_in_log(here: Here, job_id: Id, stage: Text, text: Line, first: LineNumber = 1) -> LogMatch:
    """The first line from `first` on that holds the text."""
    return LogMatch(line=log_lines.find_line(here.service.log_file(job_id, stage), text, first))


@router.get("/task/{job_id}/logs/{stage}/download", response_class=StreamingResponse, responses=BINARY_REPLY)
def download_log(here: Here, job_id: Id, stage: Text) -> StreamingResponse:
    log = here.service.log_file(job_id, stage)
    return send_file(log.open("rb") if log.exists() else io.BytesIO(), f"{stage}.log", download=True)
