"""Compiling a library's recorded units into a static archive of one flavour."""

import fcntl
import hashlib
import os
import re
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.library import CompileUnit, Language, LibraryBuild
from stage_runner.toolchain.flavours import FLAVOUR_FLAGS, LENIENCE, Flavour
from stage_runner.toolchain.llvm import find_llvm
from stage_runner.toolchain.process import Completed, run_bounded
from stage_runner.toolchain.tree import restore_tree

ARCHIVES = Path("work/lib")


def make_unit(source: str, language: Language, flags: list[str]) -> CompileUnit:
    digest = hashlib.sha256(os.fsencode("\0".join([source, *flags]))).hexdigest()[:8]
    name = re.sub(r"\W", "_", Path(source).stem[:80], flags=re.ASCII) + f"-{digest}.o"
    return CompileUnit(source=source, language=language, flags=flags, object=str(ARCHIVES / "fuzz" / name))


def object_path(unit: CompileUnit, flavour: Flavour) -> Path:
    return ARCHIVES / flavour / Path(unit.object).name


def compile_units(
    root: Path, units: Sequence[CompileUnit], flavour: Flavour, *, cores: int, seconds: float
) -> list[Completed]:
    """Compile side by side in `root`, which is laid out as a task's folder. Results are in the units' order."""
    deadline = time.monotonic() + seconds
    (root / ARCHIVES / flavour).mkdir(parents=True, exist_ok=True)

    def compile_one(unit: CompileUnit) -> Completed:
        command: list[str | Path] = [find_llvm().compiler(unit.language), *unit.flags, *LENIENCE]
        command += [*FLAVOUR_FLAGS[flavour], "-MD", "-c", unit.source, "-o", object_path(unit, flavour)]
        return run_bounded(command, cwd=root, seconds=deadline - time.monotonic())

    def size(unit: CompileUnit) -> int:
        source = root / unit.source
        return source.stat().st_size if source.exists() else 0

    # The largest first, or one core would finish it alone.
    with ThreadPoolExecutor(cores) as pool:
        jobs = {unit.object: pool.submit(compile_one, unit) for unit in sorted(units, key=size, reverse=True)}
    return [jobs[unit.object].result() for unit in units]


def files_read(root: Path, units: Sequence[CompileUnit]) -> set[str]:
    """Every file that the compiler opened for these units."""
    rules = (root / Path(unit.object).with_suffix(".d") for unit in units)
    text = " ".join(path.read_text(errors="replace") for path in rules if path.exists())
    named = {os.path.normpath(re.sub(r"\\([ #])", r"\1", word)) for word in set(re.findall(r"(?:\\[ #]|\S)+", text))}
    return named | {unit.source for unit in units}


def library_archive(
    folder: TaskFolder,
    build: LibraryBuild,
    flavour: Flavour = "fuzz",
    *,
    workspace: Path | None = None,
    cores: int | None = None,
    seconds: float = 3600,
) -> Path:
    """The library as a static archive, compiled on first use. Stages may ask for it at the same time.

    With a `workspace`, it is compiled there from the fetched source, and only generated files come from the build.
    """
    root = workspace or folder.root
    archive = root / _archive_path(build, flavour)
    with _locked(archive.parent):
        if archive.exists():
            return archive
        if workspace:
            restore_tree(folder, build, workspace)
        results = compile_units(root, build.all_units, flavour, cores=cores or available_cores(), seconds=seconds)
        for unit, result in zip(build.all_units, results, strict=True):
            if result.timed_out:
                raise ProblemError("build_timeout", f"The {flavour} build ran out of time.", "Raise --time.")
            if not result.ok:
                raise ProblemError("build_failed", f"{unit.source} failed to compile:\n{result.text[-2000:]}")
        return pack_archive(root, build, flavour)


def pack_archive(root: Path, build: LibraryBuild, flavour: Flavour) -> Path:
    """Gather the units' objects, which must be there."""
    archive = root / _archive_path(build, flavour)
    partial = archive.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    objects = [object_path(unit, flavour) for unit in build.all_units]
    packed = run_bounded([find_llvm().tool("llvm-ar"), "qcs", partial, *objects], cwd=root, seconds=600)
    if not packed.ok:
        raise RuntimeError(f"llvm-ar failed: {packed.text}")
    return partial.replace(archive)


def available_cores() -> int:
    return len(os.sched_getaffinity(0))


def _archive_path(build: LibraryBuild, flavour: Flavour) -> Path:
    recipe = [str(find_llvm().version), *FLAVOUR_FLAGS[flavour], *(unit.object for unit in build.all_units)]
    digest = hashlib.sha256("\0".join(recipe).encode()).hexdigest()[:8]
    return ARCHIVES / flavour / f"library-{digest}.a"


@contextmanager
def _locked(directory: Path) -> Iterator[None]:
    directory.mkdir(parents=True, exist_ok=True)
    with (directory / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
