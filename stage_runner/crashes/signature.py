"""A bug's identity: the same across inputs, harnesses, builds and unrelated edits, and different for two bugs."""

import hashlib
import re
from collections import Counter
from functools import lru_cache
from pathlib import PurePath

from stage_runner.contracts.crashes import Frame, Signature, Trace
from stage_runner.crashes.sources import Sources, library_frames, own_frames
from stage_runner.crashes.syntax import text_of

# Raising it changes every id, so it is for a change that moves most sites. Raw reports are kept, to derive ids again.
VERSION = 1
WRAPPER_STATEMENTS = 6
CHECKING_WRAPPER = 4  # statements: allocate, check, clear, return
MAX_WRAPPERS = 3
CYCLE_REPEATS = 3
ALLOCATES = re.compile(r"(?i)alloc|strn?dup")
BAD_FREES = {"double-free", "bad-free", "alloc-dealloc-mismatch", "new-delete-type-mismatch"}


def crash_id(signature: Signature, repository: str) -> str:
    return hashlib.sha256(f"{repository}\n{signature.model_dump_json()}".encode()).hexdigest()[:12]


def signature_of(trace: Trace, sources: Sources) -> Signature:
    return Signature(version=VERSION, family=trace.family, site=_site(trace, sources))


def culprit(trace: Trace, sources: Sources) -> Frame | None:
    """The library frame that a finding is named for."""
    frames = library_frames(trace.stack)
    if not frames:
        return next(iter(library_frames(trace.freed) or library_frames(trace.allocated)), None)
    if trace.family == "recursion":
        return min(_cycle(frames), key=lambda frame: (frame.function, frame.line), default=frames[0])
    if trace.family == "timeout":
        return next((frame for frame in frames if (found := sources.function(frame)) and found.loops), frames[0])
    return _blamed(trace, sources)


@lru_cache(maxsize=4096)
def plain_name(function: str) -> str:
    """Without scope, parameters and template arguments, which a build with line tables alone does not record."""
    if re.search(r"\boperator\b", function):
        return "operator"
    name, count = function, 1
    while count:
        name, count = re.subn(r"<[^<>]*>|\([^()]*\)|\[[^][]*\]", "", name)
    words = [word for word in name.split() if word not in ("const", "&", "&&")]
    return words[-1].rpartition("::")[2].partition(".")[0] if words else function


def statements_beside(frame: Frame, sources: Sources) -> set[str]:
    """The sites that the lines of the frame's function would have."""
    function = sources.function(frame)
    lines = range(function.first_line, function.last_line + 1) if function else ()
    return {_statement(frame.model_copy(update={"line": line}), sources) for line in lines}


def _site(trace: Trace, sources: Sources) -> list[str]:
    frames = library_frames(trace.stack)
    if not frames:
        # The caller touched memory that the library gave it, or the report has no stack worth the name.
        faults = [_statement(frame, sources) for frame in own_frames(trace.stack)[:1]]
        owners = [_statement(frame, sources) for frame in library_frames(trace.freed or trace.allocated)[:1]]
        return faults + owners or [trace.crash_type]
    if trace.family == "recursion" and (cycle := _cycle(frames)):
        return [min(_recursive_group(cycle, sources))]
    if trace.family in ("timeout", "recursion"):
        return [plain_name((culprit(trace, sources) or frames[0]).function)]
    return [_statement(_blamed(trace, sources), sources)]


def _blamed(trace: Trace, sources: Sources) -> Frame:
    """The innermost library frame that is more than a helper which unrelated bugs could share."""
    frames = _beyond_allocators(trace, sources)[: MAX_WRAPPERS + 1]
    if trace.crash_type == "assertion-failure" or "global variable" in trace.region:
        return frames[0]
    passes_on = trace.family in ("abort", "leak", "out-of-memory") or trace.crash_type in BAD_FREES
    owner = next((frame.function for frame in library_frames(trace.allocated)), None)
    for frame in frames:
        function = sources.function(frame)
        if function is None or function.loops or function.statements > WRAPPER_STATEMENTS:
            break
        # A helper with no condition in it, such as read_u32(), leaves every check to its callers.
        trusts_caller = trace.family == "memory" and not function.branches and frame.function != owner
        if not (trusts_caller or (passes_on and (not function.branches or function.statements <= CHECKING_WRAPPER))):
            break
    return frame


def _beyond_allocators(trace: Trace, sources: Sources) -> list[Frame]:
    """A library's own allocator may have many layers, and all its leaks begin there."""
    frames = library_frames(trace.stack)
    if trace.family != "leak":
        return frames
    outside = (depth for depth, frame in enumerate(frames) if not _is_allocator(frame, sources))
    return frames[next(outside, 0) :]


def _is_allocator(frame: Frame, sources: Sources) -> bool:
    """One that is named so, and gives memory of no particular type."""
    name, function = plain_name(frame.function), sources.function(frame)
    result = text_of(function.node).partition(name)[0] if function else ""
    return bool(ALLOCATES.search(name) and re.search(r"\b(void|char)\b", result))


def _statement(frame: Frame, sources: Sources) -> str:
    """The line's text, and which of the function's identical lines it is."""
    file, function = sources.file(frame), sources.function(frame)
    # Code that the optimiser merged from several lines has none. The clean build will tell which it was.
    code = file.code_at(frame.line) if frame.line else f"+{frame.offset:#x}"
    earlier = sum(file.code_at(line) == code for line in range(function.first_line, frame.line)) if function else 0
    place = f"{PurePath(frame.file).name}: {plain_name(frame.function)}: {code or frame.line}"
    return f"{place} #{earlier + 1}" if earlier else place


def _cycle(frames: list[Frame]) -> list[Frame]:
    counts = Counter(frame.function for frame in frames)
    return list({frame.function: frame for frame in frames if counts[frame.function] >= CYCLE_REPEATS}.values())


def _recursive_group(cycle: list[Frame], sources: Sources) -> set[str]:
    """Every function that is mutually recursive with the cycle: nested lists and nested maps are one bug."""
    files = {frame.file: sources.file(frame) for frame in cycle}
    functions = [function for file in files.values() for function in file.functions]
    seen = {plain_name(frame.function) for frame in cycle}
    reached, reaching, size = set(seen), set(seen), 0
    while size < (size := len(reached) + len(reaching)):
        reached |= {callee for function in functions if function.name in reached for callee in function.callees}
        reaching |= reached & {function.name for function in functions if function.callees & reaching}
    return reaching
