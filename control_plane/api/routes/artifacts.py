"""The files of a task's folder. A repository's code wrote some of them, so none is trusted."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import groupby, islice
from pathlib import Path, PurePath
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from control_plane import untrusted
from control_plane.api.files import BINARY_REPLY, send_file
from control_plane.api.installation import Here, Id, Text
from control_plane.service.reports import LAYOUT
from stage_runner.contracts.base import Model, ProblemError

router = APIRouter(tags=["artifacts"])

MAX_LISTING = 5000
LAST_DATE = 253_402_300_799  # a build can give a file any time at all
NOT_ENTERED = {str(folder) for folder in (LAYOUT.source, LAYOUT.inputs, LAYOUT.work)}
NOT_UTF8 = re.compile("[\udc80-\udcff]")  # such a name could not be asked for

Entry = tuple[str, bool]  # a path, and whether it is a folder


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
        children = _children(root, folder)
    except OSError:
        raise ProblemError("not_found", "The task has no such folder.") from None
    entries = _files_under(root, children) if recursive else children
    paths = [path for path, _ in islice(entries, start, start + limit + 1)]
    items = list(_described(root, paths[:limit]))
    return ArtifactPage(items=items, next_cursor=str(start + limit) if len(paths) > limit else None)


@router.get("/task/{job_id}/artifacts/{path:path}", response_class=StreamingResponse, responses=BINARY_REPLY)
def read_artifact(here: Here, job_id: Id, path: Text, download: bool = False) -> StreamingResponse:
    """Regular files only: links are never followed."""
    root, relative = here.service.folder(job_id), PurePath(path)
    try:
        file = untrusted.open_file(root, relative)
    except OSError:
        raise ProblemError("not_found", "The task has no such file.") from None
    return send_file(file, relative.name, download=download)


def _children(root: Path, folder: str) -> list[Entry]:
    """Files first, then folders. Only names are read, so that a late page of a large corpus stays cheap."""
    with untrusted.open_folder(root, folder) as descriptor, os.scandir(descriptor) as entries:
        found = [
            (entry.is_dir(follow_symlinks=False), entry.name)
            for entry in entries
            if entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False)
        ]
    prefix = f"{PurePath(folder)}/".removeprefix("./")
    return [(prefix + name, is_folder) for is_folder, name in sorted(found) if not NOT_UTF8.search(name)]


def _files_under(root: Path, children: list[Entry]) -> Iterator[Entry]:
    for path, is_folder in children:
        if not is_folder:
            yield path, False
        elif path not in NOT_ENTERED and path.count("/") < untrusted.MAX_DEPTH:
            with suppress(OSError):
                yield from _files_under(root, _children(root, path))


def _described(root: Path, paths: list[str]) -> Iterator[Artifact]:
    """A running stage renames files, and those that are gone are left out."""
    for parent, siblings in groupby(paths, key=lambda path: path.rpartition("/")[0]):
        with suppress(OSError), untrusted.open_folder(root, parent) as descriptor:
            for path in siblings:
                with suppress(FileNotFoundError):
                    yield _artifact(path, os.lstat(path.rpartition("/")[2], dir_fd=descriptor))


def _artifact(path: str, status: os.stat_result) -> Artifact:
    is_folder = stat.S_ISDIR(status.st_mode)
    modified_at = datetime.fromtimestamp(min(max(status.st_mtime, 0), LAST_DATE), UTC)
    return Artifact(path=path, is_folder=is_folder, size=0 if is_folder else status.st_size, modified_at=modified_at)
