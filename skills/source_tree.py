"""Read-only access to folders of a task, for a process that holds a key: nothing outside them, and no secrets."""

import os
import stat
import time
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from pydantic import Field

from skills.privacy import is_secret, without_private_keys
from skills.shapes import Shape
from skills.tools import RefusedError, Tool

MAX_FILE_BYTES = 16 << 20
MAX_LINES = 200
MAX_LINE_LENGTH = 300
MAX_MATCHES = 40
LONGEST_SEARCH_SECONDS = 15
OUTSIDE = "that is outside the source."
SECRET = "files that may hold secrets are not shown."


def read_within(root: Path, path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """A regular file that really lies under `root`, a resolved path. Raises OSError or RefusedError.

    It is the opened file that is checked, so a link that is swapped meanwhile leads nowhere.
    """
    handle = os.open(path, os.O_PATH)
    try:
        opened, status = Path(f"/proc/self/fd/{handle}"), os.fstat(handle)
        _check(root, opened.readlink())
        if not stat.S_ISREG(status.st_mode):
            raise RefusedError("that is not a file.")
        if status.st_size > limit:
            raise RefusedError(f"that file is larger than {limit >> 20} MB.")
        with opened.open("rb") as file:
            return file.read(status.st_size)
    finally:
        os.close(handle)


def _check(root: Path, real: Path) -> None:
    if not real.is_relative_to(root):
        raise RefusedError(OUTSIDE)
    if is_secret(real.relative_to(root)):
        raise RefusedError(SECRET)


class ReadFile(Shape):
    path: str
    first_line: int = Field(default=1, ge=1)
    lines: int = Field(default=MAX_LINES, ge=1)


class Search(Shape):
    text: str = Field(min_length=2, description="Exact text, not a pattern")
    path: str = Field(default=".", description="A folder or file")
    glob: str = Field(default="*", description="For file names, such as *.h", max_length=100)


class ListFiles(Shape):
    path: str = "."


class SourceTree:
    """With one folder, paths are relative to it. With several, they are relative to `base` and begin with one."""

    def __init__(self, base: Path, folders: Sequence[str] = (".",)) -> None:
        base = base.resolve()
        # Not resolved: a folder that is itself a link then holds nothing.
        roots = [Path(os.path.normpath(base / folder)) for folder in folders]
        self._roots = [root for root in roots if root.is_relative_to(base)]
        self._top = self._roots[0] if len(self._roots) == 1 else base

    def tools(self) -> list[Tool]:
        return [
            Tool("read_file", f"Up to {MAX_LINES} numbered lines of a source file.", ReadFile, self.read_file),
            Tool("search", "The lines of the source that hold a text.", Search, self.search),
            Tool("list_files", "What a folder of the source holds.", ListFiles, self.list_files),
        ]

    def text(self, path: str) -> str:
        """A whole file. Raises RefusedError."""
        return self._text(*self._locate(path))

    def read_file(self, wanted: ReadFile) -> str:
        lines = self.text(wanted.path).removesuffix("\n").split("\n")
        shown = lines[wanted.first_line - 1 :][: min(wanted.lines, MAX_LINES)]
        numbered = [f"{number}: {line[:MAX_LINE_LENGTH]}" for number, line in enumerate(shown, wanted.first_line)]
        return "\n".join([*numbered, f"[the file has {len(lines)} lines]"])

    def search(self, wanted: Search) -> str:
        matches = list(islice(self._matches(wanted), MAX_MATCHES + 1))
        if len(matches) > MAX_MATCHES:
            matches[-1] = "[there are more: narrow the search]"
        return "\n".join(matches) or "No line holds that."

    def list_files(self, wanted: ListFiles) -> str:
        starts = self._starts(wanted.path)
        if len(starts) != 1:
            return "\n".join(f"{root.relative_to(self._top)}/" for root, _ in starts)
        try:
            entries = [entry for entry in starts[0][1].iterdir() if not is_secret(entry.name)]
            names = sorted(entry.name + "/" * entry.is_dir() for entry in entries)
        except OSError as failure:
            raise RefusedError(f"{failure.strerror}.") from None
        return "\n".join(names[:MAX_LINES] + [f"[{len(names)} in all]"] * (len(names) > MAX_LINES))

    def _matches(self, wanted: Search) -> Iterator[str]:
        deadline = time.monotonic() + LONGEST_SEARCH_SECONDS
        for root, path in self._files(wanted.path):
            if time.monotonic() > deadline:
                yield "[the search took too long and is incomplete: name a folder]"
                return
            try:
                text = self._text(root, path) if fnmatchcase(path.name, wanted.glob) else ""
            except RefusedError:
                continue
            for number, line in enumerate(text.split("\n") if wanted.text in text else [], 1):
                if wanted.text in line:
                    yield f"{path.relative_to(self._top)}:{number}: {line.strip()[:MAX_LINE_LENGTH]}"

    def _files(self, path: str) -> Iterator[tuple[Path, Path]]:
        for root, start in self._starts(path):
            if os.path.isfile(start):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
                yield root, start
            for parent, folders, names in os.walk(start):
                folders[:] = sorted(name for name in folders if not is_secret(name))
                yield from ((root, Path(parent, name)) for name in sorted(names) if not is_secret(name))

    def _starts(self, path: str) -> list[tuple[Path, Path]]:
        if Path(path) == Path():
            return [(root, root) for root in self._roots if os.path.realpath(root) == str(root)]
        return [self._locate(path)]

    def _locate(self, path: str) -> tuple[Path, Path]:
        """The root that holds it, and its real path."""
        if "\0" in path or is_secret(path):
            raise RefusedError(SECRET)
        real = Path(os.path.realpath(self._top / path))
        for root in self._roots:
            if real.is_relative_to(root):
                _check(root, real)
                return root, real
        raise RefusedError(OUTSIDE)

    def _text(self, root: Path, path: Path) -> str:
        try:
            content = read_within(root, path)
        except OSError as failure:
            raise RefusedError(f"{failure.strerror}.") from None
        if b"\0" in content:
            raise RefusedError("that file is not text.")
        return without_private_keys(content.decode(errors="replace"))
