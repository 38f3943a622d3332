"""The files of a task's folder. A repository's code wrote some of them, so none is trusted."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path, PurePath
from typing import Annotated, BinaryIO
from urllib.parse import quote

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from control_plane import untrusted
from control_plane.api.installation import Here, Id, Text
from stage_runner.contracts.base import Model, ProblemError
from stage_runner.contracts.folder import TaskFolder

router = APIRouter(tags=["artifacts"])

MAX_LISTING = 5000
CHUNK_BYTES = 256 << 10
LAST_DATE = 253_402_300_799  # a build can give a file any time at all

TEXT_SUFFIXES = ".c .cc .cpp .cxx .h .hh .hpp .md .txt .log .dict .py .sh .lcov .info"
# No script type and no SVG. What is not listed is a download.
MEDIA_TYPES = {
    **dict.fromkeys(TEXT_SUFFIXES.split(), "text/plain"),
    **dict.fromkeys((".json", ".sarif"), "application/json"),
    ".html": "text/html",
    ".css": "text/css",
}
# No script and no form runs, and nothing loads from elsewhere. The page keeps its origin only so that the browser
# sends the session along with its links and style sheet.
INERT = "sandbox allow-same-origin; default-src 'none'; style-src 'self' 'unsafe-inline'; img-src data:"


class Artifact(Model):
    path: str
    is_folder: bool
    size: int
    modified_at: datetime


class ArtifactPage(Model):
    items: list[Artifact]
    next_cursor: str | None = None


@router.get("/task/{job_id}/artifacts")
def list_artifacts(
    here: Here,
    job_id: Id,
    folder: Text = "",
    recursive: bool = True,
    cursor: Annotated[str, Query(pattern=r"^[0-9]{1,9}$")] = "0",
    limit: Annotated[int, Query(ge=1, le=MAX_LISTING)] = 1000,
) -> ArtifactPage:
    """All files under a folder, or its direct children. From the top, `source`, `inputs` and `work` are not entered."""
    root, start = here.service.folder(job_id), int(cursor)
    try:
        children = _children(root, PurePath(folder))
    except OSError:
        raise ProblemError("not_found", "The task has no such folder.") from None
    entries = _files_under(root, children) if recursive else iter(children)
    # A name that is not UTF-8 could not be asked for.
    nameable = (entry for entry in entries if str(entry[0]).encode(errors="replace") == os.fsencode(entry[0]))
    page = [_artifact(*entry) for entry in islice(nameable, start, start + limit + 1)]
    return ArtifactPage(items=page[:limit], next_cursor=str(start + limit) if len(page) > limit else None)


@router.get(
    "/task/{job_id}/artifacts/{path:path}",
    response_class=StreamingResponse,
    responses={200: {"content": {"*/*": {"schema": {"type": "string", "format": "binary"}}}}},
)
def read_artifact(here: Here, job_id: Id, path: Text, download: bool = False) -> StreamingResponse:
    """Regular files only: links are never followed."""
    root, relative = here.service.folder(job_id), PurePath(path)
    try:
        file = untrusted.open_file(root, relative)
    except OSError:
        raise ProblemError("not_found", "The task has no such file.") from None
    size, media_type = os.fstat(file.fileno()).st_size, MEDIA_TYPES.get(relative.suffix)
    disposition = "inline" if media_type and not download else "attachment"
    headers = {
        "Content-Length": str(size),
        "Content-Disposition": f"{disposition}; filename*=UTF-8''{quote(relative.name, safe='')}",
        "Content-Security-Policy": INERT,
    }
    return StreamingResponse(_chunks(file, size), headers=headers, media_type=media_type or "application/octet-stream")


def _children(root: Path, relative: PurePath) -> list[tuple[PurePath, os.stat_result]]:
    """Files first, then folders."""
    found = []
    with untrusted.open_folder(root, relative) as descriptor, os.scandir(descriptor) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):  # a running stage renames files
                if entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False):
                    found.append((relative / entry.name, entry.stat(follow_symlinks=False)))
    return sorted(found, key=lambda child: (stat.S_ISDIR(child[1].st_mode), child[0].name))


def _files_under(
    root: Path, children: list[tuple[PurePath, os.stat_result]]
) -> Iterator[tuple[PurePath, os.stat_result]]:
    folder = TaskFolder(root)
    for path, status in children:
        if not stat.S_ISDIR(status.st_mode):
            yield path, status
        elif root / path not in (folder.source, folder.inputs, folder.work):
            yield from untrusted.walk_files(root, path)


def _artifact(path: PurePath, status: os.stat_result) -> Artifact:
    is_folder = stat.S_ISDIR(status.st_mode)
    modified_at = datetime.fromtimestamp(min(max(status.st_mtime, 0), LAST_DATE), UTC)
    return Artifact(
        path=str(path), is_folder=is_folder, size=0 if is_folder else status.st_size, modified_at=modified_at
    )


def _chunks(file: BinaryIO, size: int) -> Iterator[bytes]:
    """No more than was announced, though the file may still be growing."""
    with file:
        while chunk := file.read(min(size, CHUNK_BYTES)):
            size -= len(chunk)
            yield chunk
