"""The files of a task's folder. A repository's code wrote some of them, so none is trusted."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path, PurePath
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from control_plane import untrusted
from control_plane.api.files import BINARY_REPLY, send_file
from control_plane.api.installation import Here, Id, Text
from stage_runner.contracts.base import Model, ProblemError
from stage_runner.contracts.folder import TaskFolder

router = APIRouter(tags=["artifacts"])

MAX_LISTING = 5000
LAST_DATE = 253_402_300_799  # a build can give a file any time at all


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


@router.get("/task/{job_id}/artifacts/{path:path}", response_class=StreamingResponse, responses=BINARY_REPLY)
def read_artifact(here: Here, job_id: Id, path: Text, download: bool = False) -> StreamingResponse:
    """Regular files only: links are never followed."""
    root, relative = here.service.folder(job_id), PurePath(path)
    try:
        file = untrusted.open_file(root, relative)
    except OSError:
        raise ProblemError("not_found", "The task has no such file.") from None
    return send_file(file, relative.name, download=download)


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
