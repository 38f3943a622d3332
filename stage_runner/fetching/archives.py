"""Unpacking a source archive, with nothing written outside the folder and nothing past the size limit."""

import gzip
import lzma
import os
import shutil
import stat
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Literal

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.source import SourceBudget

MAX_DEPTH = 64
MAX_PATH = 2048
DAMAGED = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, lzma.LZMAError, zlib.error, EOFError, RuntimeError)


@dataclass(frozen=True)
class Member:
    name: str
    kind: Literal["file", "folder", "symlink", "hardlink", "special"]
    size: int
    mode: int
    modified: float
    target: str
    open: Callable[[], IO[bytes] | None]


def unpack(archive: Path, destination: Path, budget: SourceBudget) -> Path:
    """Returns the source's top folder, which most archives wrap in one of their own."""
    destination.mkdir()
    try:
        _write(_members(archive), destination, budget)
    except DAMAGED as failure:
        cause = str(failure).partition("\n")[0].rstrip(":")
        remedy = "Give a folder, or a whole, unencrypted .zip, .tar, .tar.gz, .tar.bz2 or .tar.xz file."
        raise ProblemError("bad_archive", f"The source is not an archive that can be read ({cause}).", remedy) from None
    entries = list(destination.iterdir())
    wrapped = len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink()
    return entries[0] if wrapped else destination


def _members(archive: Path) -> Iterator[Member]:
    # Tar first: a plain tar that ends with a zipped test file passes for a zip.
    return (
        _zip_members(archive)
        if not tarfile.is_tarfile(archive) and zipfile.is_zipfile(archive)
        else _tar_members(archive)
    )


def _tar_members(archive: Path) -> Iterator[Member]:
    with tarfile.open(archive) as tar:
        for entry in tar:
            kind: Literal["file", "folder", "symlink", "hardlink", "special"] = "special"
            if entry.isreg() or entry.isdir():
                kind = "file" if entry.isreg() else "folder"
            elif entry.issym() or entry.islnk():
                kind = "symlink" if entry.issym() else "hardlink"
            content = partial(tar.extractfile, entry)
            yield Member(entry.name, kind, entry.size, entry.mode, entry.mtime, entry.linkname, content)


def _zip_members(archive: Path) -> Iterator[Member]:
    with zipfile.ZipFile(archive) as zipped:
        for entry in zipped.infolist():
            name = entry.filename.replace("\\", "/")  # as Windows PowerShell writes them
            mode = entry.external_attr >> 16
            modified = time.mktime((*entry.date_time, 0, 0, -1))
            content = partial(zipped.open, entry)
            if stat.S_ISLNK(mode):
                with content() as link:
                    yield Member(name, "symlink", 0, mode, modified, os.fsdecode(link.read(MAX_PATH)), content)
            else:
                yield Member(
                    name, "folder" if name.endswith("/") else "file", entry.file_size, mode, modified, "", content
                )


def _write(members: Iterator[Member], root: Path, budget: SourceBudget) -> None:
    """Links are made last, so that nothing can be written through one."""
    links: dict[Path, Member] = {}
    for member in members:
        budget.spend(member.size)
        path = _inside(root, member.name)
        if member.kind == "special" or _is_finder_data(path.relative_to(root)):
            continue
        try:
            (path if member.kind == "folder" else path.parent).mkdir(parents=True, exist_ok=True)
            if member.kind == "symlink":
                links[path] = member
            elif member.kind != "folder":
                _write_file(member, path, root, budget)
        except (FileExistsError, FileNotFoundError, IsADirectoryError, NotADirectoryError):
            raise _refuse(member.name, "clashes with another entry, or links to a missing one") from None
    for path, member in links.items():
        if os.path.lexists(path) or not member.target or "\0" in member.target:
            raise _refuse(member.name, "is a link that other entries would unpack through, outside the folder")
        path.symlink_to(member.target)


def _write_file(member: Member, path: Path, root: Path, budget: SourceBudget) -> None:
    if member.kind == "hardlink":
        if (original := _inside(root, member.target)) != path:
            budget.spend(original.stat().st_size)
            shutil.copy2(original, path)
        return
    content = member.open()
    assert content
    with content, path.open("wb") as file:
        shutil.copyfileobj(content, file)
    path.chmod(0o755 if member.mode & stat.S_IXUSR else 0o644)
    modified = min(max(0, member.modified), time.time())  # times decide what `make` regenerates
    os.utime(path, (modified, modified))


def _inside(root: Path, name: str) -> Path:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise _refuse(name, "would unpack outside its folder")
    too_long = len(os.fsencode(name)) > MAX_PATH or any(len(os.fsencode(part)) > 255 for part in path.parts)
    if too_long or len(path.parts) > MAX_DEPTH or "\0" in name:
        raise _refuse(name, "has a name that is too long or too deeply nested")
    return root / path


def _is_finder_data(path: Path) -> bool:
    """macOS adds a `._x.c` beside each `x.c`, which would be taken for source."""
    return "__MACOSX" in path.parts or path.name.startswith("._") or path.name == ".DS_Store"


def _refuse(name: str, why: str) -> ProblemError:
    return ProblemError("bad_archive", f"The archive's entry {name[:200]!a} {why}.", "Pack the source's folder anew.")
