"""Files in a task's folder, which a repository's code may have replaced with links, pipes or gigabytes.

Every path is walked one name at a time from a folder that we made ourselves, and no link is ever followed.
"""

import errno
import os
import re
import shutil
import stat
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import BinaryIO, TypeVar

from stage_runner.contracts.base import Model

M = TypeVar("M", bound=Model)

MAX_DOCUMENT_BYTES = 4 << 20
MAX_DEPTH = 32
_FOLDER = os.O_RDONLY | os.O_DIRECTORY
_ESCAPED_BACKSLASH_OR_NUL = re.compile(rb"\\(\\|u0000)")


@contextmanager
def open_folder(root: Path, relative: PurePath | str, *, create: bool = False) -> Iterator[int]:
    path = PurePath(relative)
    if path.is_absolute() or ".." in path.parts or "\0" in str(path):
        raise FileNotFoundError(errno.ENOENT, "Outside the task's folder", str(relative))
    descriptor = os.open(root, _FOLDER)
    try:
        for name in path.parts:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=descriptor)
            parent, descriptor = descriptor, os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=descriptor)
            os.close(parent)
        yield descriptor
    finally:
        os.close(descriptor)


def open_file(root: Path, relative: PurePath | str) -> BinaryIO:
    """Raises OSError unless this is a regular file, reached through real folders."""
    path = PurePath(relative)
    if "\0" in path.name:
        raise FileNotFoundError(errno.ENOENT, "No such file", str(relative))
    with open_folder(root, path.parent) as folder:
        return _open_regular(path.name, folder)


def _open_regular(name: str, folder: int) -> BinaryIO:
    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "Not a regular file", name)
    return os.fdopen(descriptor, "rb")


def read_document(root: Path, relative: PurePath | str, model: type[M], limit: int = MAX_DOCUMENT_BYTES) -> M:
    """Raises OSError or ValueError. NUL, which Postgres cannot store, becomes U+FFFD."""
    with open_file(root, relative) as file:
        content = file.read(min(os.fstat(file.fileno()).st_size, limit) + 1)
    if len(content) > limit:
        raise ValueError(f"{relative} is larger than {limit} bytes")
    content = _ESCAPED_BACKSLASH_OR_NUL.sub(lambda found: found[0].replace(b"u0000", b"ufffd"), content)
    return model.model_validate_json(content)


def write_document(root: Path, relative: PurePath, document: Model) -> None:
    partial = f".{relative.name}.{os.urandom(4).hex()}.partial"
    with open_folder(root, relative.parent, create=True) as folder:
        with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=folder), "w") as file:
            file.write(document.model_dump_json(indent=1) + "\n")
        os.replace(partial, relative.name, src_dir_fd=folder, dst_dir_fd=folder)


def remove_file(root: Path, relative: PurePath) -> None:
    with suppress(FileNotFoundError), open_folder(root, relative.parent) as folder:
        os.unlink(relative.name, dir_fd=folder)


def walk_files(root: Path, relative: PurePath | str = "") -> Iterator[tuple[PurePath, os.stat_result]]:
    """The regular files under a folder, in order, with paths from `root`. Nothing if it is no real folder."""
    for parent, name, _, status in _walk(root, relative):
        yield PurePath(relative, parent, name), status


def has_files(root: Path, relative: PurePath | str) -> bool:
    return next(_walk(root, relative), None) is not None


def copy_files(root: Path, relative: PurePath | str, destination: Path, *, max_files: int, max_bytes: int) -> int:
    """Copy as many of a folder's regular files as fit the limits, and say how many that was."""
    copied = 0
    made = None
    for parent, name, folder, status in _walk(root, relative):
        if copied == max_files:
            break
        if status.st_size > max_bytes:
            continue
        if parent != made:
            (destination / parent).mkdir(parents=True, exist_ok=True)
            made = parent
        try:
            source = _open_regular(name, folder)
        except OSError:
            continue
        with source, open(f"{destination}/{parent}/{name}", "wb") as target:  # noqa: PTH123 - a Path each is slow
            shutil.copyfileobj(source, target)
        copied += 1
        max_bytes -= status.st_size
    return copied


def _walk(root: Path, relative: PurePath | str) -> Iterator[tuple[str, str, int, os.stat_result]]:
    with suppress(OSError), open_folder(root, relative) as top:
        for parent, folders, names, folder in os.fwalk(dir_fd=top):
            folders[:] = sorted(folders) if parent.count("/") < MAX_DEPTH else []
            for name in sorted(names):
                try:
                    status = os.stat(name, dir_fd=folder, follow_symlinks=False)
                except OSError:
                    continue
                if stat.S_ISREG(status.st_mode):
                    yield parent, name, folder, status


def remove_trees(paths: list[Path]) -> None:
    """A build may leave folders unwritable, or nested past Python's recursion limit; coreutils copes with both."""
    for start in range(0, len(paths), 500):
        some = paths[start : start + 500]
        if subprocess.run(["rm", "-rf", "--", *some], capture_output=True).returncode:
            subprocess.run(["chmod", "-R", "u+rwX", "--", *some], capture_output=True)
            subprocess.run(["rm", "-rf", "--", *some], capture_output=True)
