"""Where every crash enters: from `run`, from a gate or from a probe."""

import hashlib
import os
import re
import shutil
import time
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from stage_runner.contracts.crashes import Sample, Signature, Trace
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.stage import StageRequest
from stage_runner.crashes.signature import crash_id, signature_of
from stage_runner.crashes.sources import Sources, library_frames
from stage_runner.crashes.store import CrashFolder
from stage_runner.documents import load, save, write_atomically

SAMPLES_PER_REVISION = 3
MAX_INPUTS = 200
MAX_REPORT_CHARACTERS = 256 << 10
MAX_REMEMBERED = 4096
# What differs between two reports of the very same fault; module offsets stay.
INCIDENTAL = re.compile(r"(?<!\+)\b(?:0x[0-9a-f]+|\d+)\b(?!:|$)", re.MULTILINE)


class Sighting(NamedTuple):
    id: str
    new: bool  # there is something for `crash-triage` to look at
    crash_type: str


_seen: dict[tuple[Path, int, str], Sighting] = {}


def record_crash(folder: TaskFolder, harness: str, binary: Path, data: bytes, report: str | bytes) -> Sighting:
    """File a crashing input under its signature. `report` is the process's error output, symbolised or not.

    A known signature is new again when it comes from another harness, a regenerated one or another public function,
    unless it is already a real bug: one input may be misuse and the next a fault of the library's.
    Shards may call this at once. They write whole files under names of their own, or the same bytes.
    """
    text = (report if isinstance(report, str) else report.decode(errors="replace"))[-MAX_REPORT_CHARACTERS:]
    modified = binary.stat().st_mtime_ns if binary.exists() else 0
    key = (binary, modified, _fingerprint(text))
    if (sighting := _seen.get(key)) is None:
        sources = _sources(folder, binary, modified)
        trace = sources.read_trace(text, binary)
        sighting = file_sample(folder, harness, binary, data, text, trace, signature_of(trace, sources))
        if len(_seen) < MAX_REMEMBERED:
            _seen[key] = sighting._replace(new=False)
    _count(CrashFolder.of(folder, sighting.id), harness, data)
    return sighting


def file_sample(
    folder: TaskFolder, harness: str, binary: Path, data: bytes, report: str, trace: Trace, signature: Signature
) -> Sighting:
    crash = crash_folder(folder, signature)
    revision = revision_of(binary)
    entry = "".join(frame.function for frame in library_frames(trace.stack)[-1:] if trace.family != "recursion")
    name = f"{harness}.{revision}.{_digest(entry.encode())}"
    known = [path.parent.name for path in crash.root.glob(f"samples/{harness}.{revision}.*/sample.json")]
    if name in known or len(known) >= SAMPLES_PER_REVISION:
        return Sighting(crash.id, False, trace.crash_type)
    # The sample is put together aside and renamed, so that two shards cannot mix one's input with the other's report.
    draft = crash.root / f".{os.urandom(4).hex()}.partial"
    sample = Sample(
        name=name,
        harness=harness,
        revision=revision,
        binary=os.path.relpath(_keep(folder, harness, binary, revision), folder.root),
        seen_at=time.time(),
        signature=signature,
        trace=trace,
    )
    save(draft / "sample.json", sample)
    (draft / "input").write_bytes(data)
    (draft / "report.txt").write_text(report, errors="replace")
    crash.sample(name).parent.mkdir(exist_ok=True)
    try:
        draft.rename(crash.sample(name))
    except OSError:
        shutil.rmtree(draft)
        if not crash.sample(name).exists():
            raise
        return Sighting(crash.id, False, trace.crash_type)
    return Sighting(crash.id, not crash.is_settled(), trace.crash_type)


def revision_of(binary: Path) -> str:
    """Changes when the harness is regenerated and built again."""
    return _revision(binary, binary.stat().st_mtime_ns) if binary.exists() else "none"


@lru_cache(maxsize=256)
def _revision(binary: Path, _modified: int) -> str:
    return _digest(binary.read_bytes())


def _keep(folder: TaskFolder, harness: str, binary: Path, revision: str) -> Path:
    """A copy that outlives the next build, with the harness's source beside it."""
    kept = folder.work / "crashed" / revision / binary.name
    if binary.exists() and not kept.exists():
        for source in [*folder.harnesses.glob(f"{harness}.c*"), *folder.harnesses.glob("*.h")]:
            write_atomically(kept.parent / "harness" / source.name, source.read_bytes())
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(binary, draft := kept.with_name(f".{os.urandom(4).hex()}.partial"))
        draft.replace(kept)
    return kept


def crash_folder(folder: TaskFolder, signature: Signature) -> CrashFolder:
    """The repository is part of the id, so that two with the same code keep their findings apart."""
    request = next(folder.stages.glob("*/request.json"), None)
    repository = load(request, StageRequest).spec.repository if request else None
    return CrashFolder.of(folder, crash_id(signature, repository or ""))


@lru_cache(maxsize=64)
def _sources(folder: TaskFolder, _binary: Path, _modified: int) -> Sources:
    return Sources.of(folder)


def _fingerprint(report: str) -> str:
    """Equal only for reports with the same error and the same stacks."""
    lines = [line for line in report.split("\n") if line.startswith(("    #", "SUMMARY: ")) or "rror: " in line]
    return hashlib.sha1(INCIDENTAL.sub("", "\n".join(lines)).encode(errors="replace")).hexdigest()


def _count(crash: CrashFolder, harness: str, data: bytes) -> None:
    with crash.hits.open("ab") as hits:
        if hits.tell() < MAX_INPUTS:
            write_atomically(crash.inputs / f"{harness}.{_digest(data)}", data)
        hits.write(b".")


def _digest(content: bytes) -> str:
    return hashlib.sha1(content).hexdigest()[:10]
