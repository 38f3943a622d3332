"""crash_info.md, for the library's maintainers, and crash_analysis.md, for whoever doubts the verdict."""

from stage_runner.contracts.crashes import FindingRecord, Frame, Reproduction, Trace, Triage
from stage_runner.contracts.proposals import Opinion
from stage_runner.crashes.case import Bench
from stage_runner.crashes.rating import rate
from stage_runner.crashes.rendering import render
from stage_runner.crashes.signature import culprit, plain_name
from stage_runner.crashes.sources import own_frames
from stage_runner.crashes.store import CrashFolder
from stage_runner.documents import load, load_or_empty, write_atomically

CONTEXT_LINES = 5
MAX_FRAMES = 12
MAX_REPRODUCER_LINES = 120
MAX_OUTPUT_CHARACTERS = 2000


def write_reports(bench: Bench, crash: CrashFolder, record: FindingRecord) -> None:
    trace = record.trace
    reproduction = load(crash.reproduction, Reproduction) if crash.reproduction.exists() else None
    reproducer = reproduction.reproducer if reproduction else None
    values = {
        "record": record,
        "finding": record.finding,
        "trace": trace,
        "rating": rate(trace),
        "what": _what(trace),
        "commit": bench.commit,
        "excerpt": _excerpt(bench, culprit(trace, bench.sources)),
        "stacks": [
            ("Allocated at" if trace.family in ("leak", "out-of-memory") else "Stack", _stack(trace.stack)),
            ("Freed at", _stack(trace.freed)),
            ("The memory comes from", _stack(trace.allocated)),
        ],
        "output": (crash.sample(record.sample) / "report.txt").read_text()[-MAX_OUTPUT_CHARACTERS:],
        "triage": load_or_empty(crash.triage, Triage),
        "opinion": load(crash.opinion, Opinion) if crash.opinion.exists() else None,
        "hits": crash.times_seen,
        "reproduction": reproduction,
        "reproducer": _shortened((crash.root / reproducer.file).read_text()) if reproducer else "",
        "needs_saved_harness": reproducer and reproducer.needs_harness and crash.harness_files.exists(),
        "needs_configuring": _uses_generated_files(bench),
    }
    for name in ("crash_info.md", "crash_analysis.md"):
        write_atomically(crash.root / name, render(f"{name}.jinja", **values).encode())


def _what(trace: Trace) -> str:
    amount = f"of {trace.size} byte{'s' if trace.size != 1 else ''}" if trace.size is not None else ""
    message = "" if trace.family in ("leak", "out-of-memory") and trace.size else trace.message
    message = "" if message.lower() in trace.crash_type else message
    details = [" ".join(filter(None, [trace.access or message, amount])), trace.region]
    return ", ".join(filter(None, [trace.crash_type, *details]))


def _excerpt(bench: Bench, frame: Frame | None) -> str:
    if frame is None:
        return ""
    lines = bench.sources.file(frame).lines
    numbers = range(max(1, frame.line - CONTEXT_LINES), min(len(lines), frame.line + CONTEXT_LINES) + 1)
    return "\n".join(f"{'>' if each == frame.line else ' '}{each:5} | {lines[each - 1][:200]}" for each in numbers)


def _stack(stack: list[Frame]) -> str:
    """Out to the public function: how the harness came to call it is of no interest to a maintainer."""
    frames = own_frames(stack)
    frames = frames[: max((depth + 1 for depth, frame in enumerate(frames) if frame.origin == "library"), default=1)]
    lines = [f"{plain_name(frame.function)}  {frame.file}:{frame.line}" for frame in frames[:MAX_FRAMES]]
    return "\n".join(lines + ["..."] * (len(frames) > MAX_FRAMES))


def _shortened(source: str) -> str:
    lines = source.splitlines()
    if len(lines) <= MAX_REPRODUCER_LINES:
        return source
    half = MAX_REPRODUCER_LINES // 4
    gap = f"/* {len(lines) - 2 * half} lines left out: use the file that comes with this report. */"
    return "\n".join([*lines[:half], gap, *lines[-half:]])


def _uses_generated_files(bench: Bench) -> bool:
    root, tree = bench.folder.root, bench.folder.root / bench.build.tree
    flagged = {flag[2:] for unit in bench.build.units for flag in unit.flags if flag.startswith("-I")}
    headers = (path for name in {*bench.build.include_dirs, *flagged} for path in (root / name).glob("*.h"))
    used = [*(root / unit.source for unit in bench.build.units), *headers]
    return any(
        path.is_relative_to(tree) and not (bench.folder.source / path.relative_to(tree)).exists() for path in used
    )
