"""Two signatures that the stacks and the source show to be one bug."""

from stage_runner.contracts.crashes import Frame, Trace
from stage_runner.crashes.arguments import pointer_sources
from stage_runner.crashes.signature import culprit, plain_name
from stage_runner.crashes.sources import Sources, library_frames, own_frames
from stage_runner.crashes.syntax import BRANCHES, descendants

FREE_DEPTH = 3
JUST_PAST_THE_END = "0 bytes after"


def why_same_bug(one: Trace, other: Trace, sources: Sources) -> str | None:
    if not one.family == other.family == "memory" or _origin(one) != _origin(other):
        return None
    if one.crash_type == other.crash_type == "null-dereference":
        shared = pointer_sources(one.stack, sources) & pointer_sources(other.stack, sources)
        return "Both use the null pointer that one and the same call passes." if shared else None
    freed_at = [_places(library_frames(trace.freed)[:FREE_DEPTH]) for trace in (one, other)]
    if freed_at[0] and freed_at[0] == freed_at[1] and all("inside of" in trace.region for trace in (one, other)):
        return "Both use the pointer that one and the same free leaves dangling."
    is_overrun = all(trace.region.startswith(JUST_PAST_THE_END) for trace in (one, other))
    here, there = culprit(one, sources), culprit(other, sources)
    if is_overrun and one.access == other.access and here and there and _run_together(here, there, sources):
        return "Both step off the end of one buffer, in statements with no check between them."
    return None


def _origin(trace: Trace) -> list[tuple[str, str, int]]:
    """Where the library allocated the block. Any buffer of a harness's is as good as another."""
    return _places([frame for frame in own_frames(trace.allocated)[:1] if frame.origin == "library"])


def _places(frames: list[Frame]) -> list[tuple[str, str, int]]:
    return [(frame.file, plain_name(frame.function), frame.line) for frame in frames]


def _run_together(one: Frame, other: Frame, sources: Sources) -> bool:
    function = sources.function(one)
    if function is None or one.file != other.file or not function.first_line <= other.line <= function.last_line:
        return False
    first, last = sorted((one.line - 1, other.line - 1))
    forks = (node for node in descendants(function.body) if node.type in BRANCHES or node.type == "case_statement")
    for fork in forks:
        edges = [row for part in (fork, *fork.named_children) for row in (part.start_point[0], part.end_point[0])]
        if any(first <= row <= last for row in edges):
            return False
    return True
