"""A stage's log by line number, so that a viewer fetches only what is on screen. Logs only ever grow."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from control_plane.views import LogLines

BLOCK_BYTES = 256 << 10
MAX_LINE_BYTES = 4096


def read_lines(log: Path, first: int, count: int) -> LogLines:
    """Lines count from 1, and the last one need not have ended yet."""
    if not log.exists():
        return LogLines(first=first, lines=[], total=0, size=0)
    size = log.stat().st_size
    with log.open("rb") as file:
        total = sum(_line_ends(log, size))
        if size:
            file.seek(size - 1)
            total += file.read(1) != b"\n"
        file.seek(_start_of(log, size, first))
        lines = list(islice(_lines(file), max(0, min(count, total + 1 - first))))
    return LogLines(first=first, lines=lines, total=total, size=size)


def find_line(log: Path, text: str, first: int) -> int | None:
    """The first line from `first` on that holds the text, whatever the case of its ASCII letters."""
    if not log.exists():
        return None
    wanted, line, window = text.encode().lower(), first, b""
    with log.open("rb") as file:
        file.seek(_start_of(log, log.stat().st_size, first))
        while block := file.read(BLOCK_BYTES):
            window += block.lower()
            if (found := window.find(wanted)) >= 0:
                return line + window.count(b"\n", 0, found)
            line += window[: -len(wanted)].count(b"\n")
            window = window[-len(wanted) :]  # a match may straddle two blocks
    return None


def _lines(file: BinaryIO) -> Iterator[str]:
    while start := file.readline(MAX_LINE_BYTES):
        piece, left_out = start, 0
        while piece and not piece.endswith(b"\n"):
            piece = file.readline(BLOCK_BYTES)
            left_out += len(piece.removesuffix(b"\n"))
        text = start.rstrip(b"\r\n").decode(errors="replace")
        yield f"{text} [{left_out:,} more bytes]" if left_out else text


def _start_of(log: Path, size: int, line: int) -> int:
    to_skip = line - 1
    for index, ends in enumerate(_line_ends(log, size)):
        if to_skip <= ends:
            block = _block(log, index * BLOCK_BYTES, BLOCK_BYTES)
            return index * BLOCK_BYTES + len(block) - len(block.split(b"\n", to_skip)[-1])
        to_skip -= ends
    return size


def _line_ends(log: Path, size: int) -> Iterator[int]:
    """How many each block has."""
    return (_count(log, start, min(BLOCK_BYTES, size - start)) for start in range(0, size, BLOCK_BYTES))


@lru_cache(maxsize=8192)
def _count(log: Path, start: int, length: int) -> int:
    return _block(log, start, length).count(b"\n")


def _block(log: Path, start: int, length: int) -> bytes:
    with log.open("rb") as file:
        file.seek(start)
        return file.read(length)
