"""Reusing a build, from this task or the repository's last one, when nothing that went into it has changed."""

import hashlib
import os
import shutil
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from stage_runner.context import StageContext
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.library import CachedBuild, LibraryBuild
from stage_runner.documents import load, save
from stage_runner.toolchain.archives import ARCHIVES, files_read
from stage_runner.toolchain.llvm import find_llvm
from stage_runner.toolchain.tree import remove_tree, restore_tree

_ENTRY = "cached_build.json"


def fingerprint(context: StageContext) -> str:
    """Of the source, of what the user asked for, and of the code that decides how to build."""
    spec = context.request.spec
    options = repr((spec.build_command, spec.dependency_prefix, find_llvm()))
    return _digest(options, context.folder.source, Path(__file__).parent)


def derived(folder: TaskFolder) -> Path:
    """For what follows from the build alone. It goes with the build to a later task, if that has the same Harrow."""
    return folder.cache / "derived" / _own_code()


@cache
def _own_code() -> str:
    return _digest("", Path(__file__).parents[1])[:16]


def _digest(prefix: str, *trees: Path) -> str:
    digest = hashlib.sha256(prefix.encode())
    for top in trees:
        for directory, folders, names in os.walk(top):
            folders[:] = sorted(set(folders) - {".git", "__pycache__"})
            for path in (Path(directory, name) for name in [*sorted(names), *folders]):
                digest.update(b"\0" + bytes(path.relative_to(top)) + b"\0")
                if path.is_symlink():
                    digest.update(bytes(path.readlink()))
                elif path.is_file():
                    with path.open("rb") as file:
                        digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def store_build(context: StageContext, key: str, build: LibraryBuild, instrumented_units: int) -> CachedBuild:
    folder = context.folder
    kept = folder.cache
    remove_tree(kept)
    (kept / "objects").mkdir(parents=True)
    for unit in build.all_units:
        shutil.copy(folder.root / unit.object, kept / "objects")
    if folder.generated.exists():
        shutil.copytree(folder.generated, kept / "generated")
    outside = _stamps(name for name in files_read(folder.root, build.all_units) if name.startswith("/"))
    entry = CachedBuild(
        fingerprint=key,
        system_headers=outside,
        files=[str(path.relative_to(kept)) for path in kept.rglob("*") if path.is_file()],
        build=build,
        instrumented_units=instrumented_units,
    )
    save(kept / _ENTRY, entry)
    return entry


def restore_build(context: StageContext, key: str) -> CachedBuild | None:
    """Put the tree, the generated files and the objects in place, if a cache matches."""
    folder = context.folder
    own = folder.cache
    for kept in (own, folder.earlier / "cache"):
        if entry := _matching_entry(kept, key):
            if kept != own:  # the next task starts from this one's
                remove_tree(own)
                shutil.copytree(kept, own, copy_function=shutil.copyfile)
            for part, place in (("objects", folder.root / ARCHIVES / "fuzz"), ("generated", folder.generated)):
                remove_tree(place)
                if (own / part).exists():
                    shutil.copytree(own / part, place)
            restore_tree(folder, entry.build, folder.root)
            return entry
    return None


def _matching_entry(kept: Path, key: str) -> CachedBuild | None:
    try:
        entry = load(kept / _ENTRY, CachedBuild)
    except (FileNotFoundError, ValidationError):
        return None
    unchanged = entry.fingerprint == key and entry.system_headers == _stamps(entry.system_headers)
    return entry if unchanged and all((kept / name).is_file() for name in entry.files) else None


def _stamps(names: Iterable[str]) -> dict[str, int]:
    return {name: Path(name).stat().st_mtime_ns for name in sorted(names) if Path(name).exists()}
