"""Sending a file that a repository's code may have written, so that a browser runs none of it."""

import os
from collections.abc import Iterator
from pathlib import PurePath
from typing import IO, Any
from urllib.parse import quote

from fastapi.responses import StreamingResponse

CHUNK_BYTES = 256 << 10

TEXT_SUFFIXES = ".c .cc .cpp .cxx .h .hh .hpp .md .txt .log .dict .py .sh .lcov .info .patch .jsonl"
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

BINARY_REPLY: dict[int | str, dict[str, Any]] = {
    200: {"content": {"*/*": {"schema": {"type": "string", "format": "binary"}}}}
}


def send_file(file: IO[bytes], name: str, *, download: bool) -> StreamingResponse:
    """Closes the file."""
    size, media_type = file.seek(0, os.SEEK_END), MEDIA_TYPES.get(PurePath(name).suffix)
    disposition = "inline" if media_type and not download else "attachment"
    headers = {
        "Content-Length": str(size),
        "Content-Disposition": f"{disposition}; filename*=UTF-8''{quote(name, safe='')}",
        "Content-Security-Policy": INERT,
    }
    return StreamingResponse(_chunks(file, size), headers=headers, media_type=media_type or "application/octet-stream")


def _chunks(file: IO[bytes], size: int) -> Iterator[bytes]:
    """No more than was announced, though the file may still be growing."""
    with file:
        file.seek(0)
        while chunk := file.read(min(size, CHUNK_BYTES)):
            size -= len(chunk)
            yield chunk
