"""The private copy of the source that a build may write to."""

import os
import re
import shutil
import stat
from collections.abc import Iterable
from pathlib import Path

from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.library import LibraryBuild
from stage_runner.toolchain.sources import is_header, list_files

TREE = Path("work/tree")
BUILD_FOLDER = "_harrow"  # within the tree: out-of-source builds, and the units written for headers
# Every copied file gets this time. So make never regenerates what was shipped, and a build's own files stand out.
COPY_TIME = 1_600_000_000

_BUILD_FILE = re.compile(
    r"(GNU)?[Mm]akefile.*|CMakeLists\.txt|meson\.build|configure.*|config\.(guess|sub|h\.in)|bootstrap|buildconf|"
    r"install-sh|missing|depcomp|compile|.*\.(mk|mak|cmake|am|ac|m4|sh|awk)"
)
_ABSOLUTE_COMPILER = re.compile(
    rb"(?<![\w}/.)])(?:/usr(?:/local)?)?/bin/(?=(?:g?cc|[gc]\+\+|clang(?:\+\+)?)(?:-\d+)?(?![\w-]))"
)


def copy_source(source: Path, tree: Path) -> None:
    remove_tree(tree)
    shutil.copytree(source, tree, symlinks=True, ignore=shutil.ignore_patterns(".git"), copy_function=_copy_file)
    _open_folders(tree)


def remove_tree(tree: Path) -> None:
    if tree.exists():
        _open_folders(tree)
        shutil.rmtree(tree)


def keep_generated(folder: TaskFolder, used: Iterable[str]) -> None:
    """Put aside the files among `used` that the build wrote, so that the library compiles again without its build."""
    remove_tree(folder.generated)
    for name in map(Path, used):
        if not name.is_relative_to(TREE):
            continue
        relative = name.relative_to(TREE)
        built = folder.root / name
        if built.is_file() and (built.stat().st_mtime != COPY_TIME or not (folder.source / relative).exists()):
            (folder.generated / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(built, folder.generated / relative)


def removed_headers(folder: TaskFolder) -> list[str]:
    headers = (str(TREE / path) for path in list_files(folder.source) if is_header(path))
    return [header for header in headers if not (folder.root / header).exists()]


def restore_tree(folder: TaskFolder, build: LibraryBuild, workspace: Path) -> None:
    """Lay out in `workspace` the fetched source, and only what its build generated."""
    tree = workspace / build.tree
    copy_source(folder.source, tree)
    for header in build.removed_headers:
        (workspace / header).unlink(missing_ok=True)
    if folder.generated.exists():
        shutil.copytree(folder.generated, tree, dirs_exist_ok=True)


def _copy_file(source: str, target: str) -> None:
    mode = Path(source).stat().st_mode
    if not stat.S_ISREG(mode):
        return
    if _BUILD_FILE.fullmatch(Path(source).name):
        # The shell and make choke on CRLF, archives lose the executable bit, and a full path would dodge our compiler.
        text = _ABSOLUTE_COMPILER.sub(b"", Path(source).read_bytes().replace(b"\r\n", b"\n"))
        Path(target).write_bytes(text)
        mode |= stat.S_IXUSR if text.startswith(b"#!") else 0
    else:
        shutil.copyfile(source, target)
    Path(target).chmod(0o755 if mode & stat.S_IXUSR else 0o644)
    os.utime(target, (COPY_TIME, COPY_TIME))


def _open_folders(tree: Path) -> None:
    tree.chmod(0o755)
    for directory, folders, _ in os.walk(tree):
        for path in (Path(directory, name) for name in folders):
            if not path.is_symlink():
                path.chmod(0o755)
