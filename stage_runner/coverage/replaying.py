"""Linking a harness with replay_main.c, and running inputs through it."""

import hashlib
import logging
import struct
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

import numpy as np

from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.library import LibraryBuild
from stage_runner.coverage.index import BranchIndex, Numbers, Table
from stage_runner.toolchain.linking import link_harness, split_words
from stage_runner.toolchain.llvm import find_llvm
from stage_runner.toolchain.process import run_bounded
from stage_runner.toolchain.sanitizers import sanitizer_environment
from stage_runner.toolchain.sources import is_header

log = logging.getLogger(__name__)

RUNTIME = Path(__file__).with_name("replay_main.c")
HANG_MILLISECONDS = 5000
_SIZE = struct.Struct("<I")
_LAYOUT = np.dtype("<u8,<u8,<u4,<u4")


class Status(IntEnum):
    FINISHED = 0
    CRASHED = 1
    HUNG = 2


@dataclass(frozen=True)
class Execution:
    """One that did not finish has no counters: its coverage is unknown."""

    status: Status
    microseconds: int
    counters: Numbers
    values: Table


@dataclass
class Replay:
    executions: list[Execution] = field(default_factory=list)  # in the inputs' order; fewer if time ran out
    outputs: list[bytes] = field(default_factory=list)  # what the library wrote, where asked for
    cpu_seconds: float = 0


def replay_binary(folder: TaskFolder, harness: Harness) -> Path:
    """Named by what it is built from, so that coverage of an earlier version is never taken for this one's."""
    helpers = [folder.root / source for source in split_words(harness.flags)[0]]
    headers = sorted(path for path in folder.harnesses.glob("*") if is_header(path))
    digest = hashlib.sha256("\0".join(harness.flags).encode())
    for path in (folder.root / harness.source, *helpers, *headers):
        digest.update(path.read_bytes())
    return folder.binary(f"{harness.name}.{digest.hexdigest()[:12]}", "coverage")


def compile_runtime(folder: TaskFolder) -> Path:
    runtime = folder.binary(".replay_main.o", "coverage").absolute()
    if not runtime.exists():
        runtime.parent.mkdir(parents=True, exist_ok=True)
        # Clang renames its output into place, so a killed stage leaves no half of one.
        compiled = run_bounded([find_llvm().cc, "-O2", "-fPIC", "-c", RUNTIME, "-o", runtime], seconds=120)
        if not compiled.ok:
            raise RuntimeError(f"{RUNTIME.name} failed to compile:\n{compiled.text}")
    return runtime


def link_replay_binary(folder: TaskFolder, build: LibraryBuild, harness: Harness, binary: Path, seconds: float) -> None:
    extra: list[str | Path] = [compile_runtime(folder), "-O0"]
    linked = link_harness(folder, build, harness, binary, "coverage", extra=extra, libfuzzer=False, seconds=seconds)
    if not linked.ok:
        log.warning("The coverage of %s is unknown (%s):\n%s", harness.name, linked.status, linked.log[-2000:])
    for earlier in set(binary.parent.glob(f"{harness.name}.*")) - {binary}:
        earlier.unlink()


def replay(
    binary: Path,
    index: BranchIndex,
    inputs: Sequence[bytes],
    seconds: float,
    *,
    cpu_seconds: float | None = None,
    hang_milliseconds: int = HANG_MILLISECONDS,
    collect_outputs: bool = False,
) -> Replay:
    if not inputs or seconds <= 0:
        return Replay()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "inputs").write_bytes(b"".join(_SIZE.pack(len(data)) + data for data in inputs))
        (results := scratch / "results").touch()
        (outputs := scratch / "outputs").touch()
        limits = str(hang_milliseconds), str(round(1000 * (cpu_seconds or seconds)))
        command: list[str | Path] = [binary.absolute(), "inputs", results, *limits]
        environment = sanitizer_environment(leaks=False, symbolize=False, malloc_context_size=0, quarantine_size_mb=4)
        ran = run_bounded(
            [*command, outputs] if collect_outputs else command,
            cwd=scratch,
            seconds=seconds,
            env=environment | {"LLVM_PROFILE_FILE": "/dev/null"},
        )
        if not ran.ok and not ran.timed_out:
            log.warning("%s ended with status %d:\n%s", binary.name, ran.exit_code, ran.text[-2000:])
        executions = list(_executions(np.fromfile(results, "<u4"), index))
        return Replay(executions[: len(inputs)], list(_unpacked(outputs.read_bytes())), ran.cpu_seconds)


def _executions(words: Table, index: BranchIndex) -> Iterator[Execution]:
    if not len(words) or (at := 1 + int(words[0]) * _LAYOUT.itemsize // 4) > len(words):
        return
    numbering = _numbering(words[1:at].view(_LAYOUT), index)
    statuses = list(Status)
    while at + 3 <= len(words):
        status, microseconds, pairs = words[at : at + 3].tolist()
        start, at = at + 3, at + 3 + 2 * pairs
        if at > len(words):
            return
        counters = numbering.take(words[start:at:2])
        in_library = counters >= 0
        yield Execution(statuses[status], microseconds, counters[in_library], words[start + 1 : at : 2][in_library])


def _numbering(layout: Table, index: BranchIndex) -> Numbers:
    """The index's number for each of the binary's counters; -1 for those of the harness."""
    functions = index.functions[~index.functions["is_placeholder"]]
    columns = functions[["name_hash", "structure_hash", "first_counter", "counters"]].tolist()
    known = {(name, structure): (first, count) for name, structure, first, count in columns}
    entries = layout.tolist()
    numbering = np.full(max((first + count for *_, first, count in entries), default=0), -1)
    for name, structure, own_first, own_count in entries:
        first, count = known.get((name, structure), (0, 0))
        count = min(count, own_count)
        numbering[own_first : own_first + count] = range(first, first + count)
    return numbering


def _unpacked(packed: bytes) -> Iterator[bytes]:
    at = 0
    while at + _SIZE.size <= len(packed):
        start = at + _SIZE.size
        at = start + _SIZE.unpack_from(packed, at)[0]
        yield packed[start:at]
