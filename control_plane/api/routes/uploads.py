"""Source archives sent ahead of a job. A job copies its upload when it is submitted."""

import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import anyio
from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from control_plane import untrusted
from control_plane.api.installation import Here
from control_plane.api.schemas import Upload
from stage_runner.contracts.base import ProblemError

router = APIRouter(tags=["tasks"])

LIFETIME = timedelta(hours=6)
MAX_STORED = 10_000
MAX_NAME_BYTES = 255
RAW_BODY = {
    "required": True,
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}


@router.post("/uploads", openapi_extra={"requestBody": RAW_BODY})
async def upload(
    here: Here,
    request: Request,
    filename: Annotated[str, Query(pattern=r"^[^./\x00-\x1f\x7f][^/\x00-\x1f\x7f]*$")] = "source",
) -> Upload:
    """The body is the archive itself. Its `filename` names the repository, unless the job does."""
    if request.headers.get("Content-Type", "").startswith("multipart/"):
        raise ProblemError("bad_upload", "The body is a form.", "Send the file itself: curl --data-binary @FILE.")
    if len(filename.encode()) > MAX_NAME_BYTES:
        raise ProblemError("bad_upload", f"The file's name is longer than {MAX_NAME_BYTES} bytes.")
    uploads, upload_id = here.service.output.uploads, secrets.token_hex(16)
    room = await run_in_threadpool(_make_room, uploads, here.rules.max_stored_uploads_mb << 20)
    # Its id is told to nobody until the file is whole.
    folder = uploads / upload_id
    try:
        size = await _receive(request, folder / filename, room)
    except BaseException:
        untrusted.remove_trees([folder])
        raise
    return Upload(code_url=f"upload:{upload_id}", size=size, expires_at=datetime.now(UTC) + LIFETIME)


async def _receive(request: Request, path: Path, room: int) -> int:
    path.parent.mkdir(parents=True)
    size = 0
    try:
        async with await anyio.open_file(path, "wb") as file:
            async for chunk in request.stream():
                if (size := size + len(chunk)) > room:
                    remedy = f"Uploads expire after {LIFETIME}. The operator can raise HARROW_MAX_STORED_UPLOADS_MB."
                    raise ProblemError("too_many", "There is no room for more uploads.", remedy)
                await file.write(chunk)
    except ClientDisconnect:
        raise ProblemError("bad_upload", "The upload was cut short.") from None
    if not size:
        raise ProblemError("bad_upload", "The upload is empty.")
    return size


def _make_room(uploads: Path, capacity: int) -> int:
    """Removes what has expired, and says how many bytes are free."""
    expired, sizes = [], []
    for folder in uploads.glob("*"):
        with suppress(FileNotFoundError):  # another replica is at it too
            if folder.stat().st_mtime < time.time() - LIFETIME.total_seconds():
                expired.append(folder)
            else:
                sizes.append(sum(file.stat().st_size for file in folder.iterdir()))
    untrusted.remove_trees(expired)
    return capacity - sum(sizes) if len(sizes) < MAX_STORED else 0
