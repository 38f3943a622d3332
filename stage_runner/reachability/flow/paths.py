"""Call paths, from the edges that the analysis recorded."""

from collections import deque
from dataclasses import dataclass

from stage_runner.contracts.audit import Step
from stage_runner.reachability.flow.program import SourceFile
from stage_runner.reachability.flow.values import Edge, Frame, Level, Site

MAX_OWN_CALLERS = 4
MAX_CODE = 160
MAX_STEPS = 60


@dataclass(frozen=True)
class Path:
    steps: list[Step]
    doubt: str = ""  # why the first step that is not certain is not
    certain: int = 0  # how many steps come before that one


def path_to(frame: Frame, level: Level, *last: Step) -> Path:
    """The shortest way from the project's code, by edges that are at least as sure as `level`."""
    chain = _chain(frame, level)
    steps = [
        step(caller.code.source, edge.line, caller.code.title, f"{edge.verb} {callee.code.title}")
        for caller, edge, callee in chain
    ]
    doubtful = [(at, edge.doubt) for at, (_, edge, _) in enumerate(chain) if edge.doubt]
    certain, doubt = doubtful[0] if doubtful else (len(steps), "")
    if len(steps) > MAX_STEPS:
        steps[MAX_STEPS // 2 : -MAX_STEPS // 2] = []
    return Path([*steps, *last], doubt, min(certain, len(steps)))


def path_to_site(site: Site, level: Level, note: str) -> Path:
    code = site.frame.code
    return path_to(site.frame, level, step(code.source, site.line, code.title, note))


def step(source: SourceFile, line: int, function: str, note: str) -> Step:
    text = source.lines[line - 1].strip() if line <= len(source.lines) else ""
    function = function.removesuffix(".<file>")
    return Step(**source.place(line).model_dump(), function=function, note=note, code=text[:MAX_CODE])


def _chain(target: Frame, level: Level) -> list[tuple[Frame, Edge, Frame]]:
    onward: dict[Frame, tuple[Edge, Frame] | None] = {target: None}
    queue, start = deque([target]), target
    by_import: deque[Frame] = deque()  # a way by calls alone says more
    while queue or by_import:
        frame = (queue or by_import).popleft()
        if frame.code.source.package is None and (level >= Level.CERTAIN_IN_TESTS or frame.level <= level):
            start = frame
            break
        for caller, edge in frame.callers.items():
            if caller not in onward and edge.level.suffices_for(level):
                onward[caller] = (edge, frame)
                (by_import if caller.is_import else queue).append(caller)
    else:
        if level is Level.CERTAIN_IN_TESTS:
            return _chain(target, Level.POSSIBLE_IN_TESTS)
    for _ in range(MAX_OWN_CALLERS):
        callers = [
            (caller, edge)
            for caller, edge in start.callers.items()
            if caller.code.source.package is None and edge.verb == "calls" and caller not in onward
            if edge.level.suffices_for(level) and start.code.source.package is None
        ]
        if not callers:
            break
        onward[callers[0][0]], start = (callers[0][1], start), callers[0][0]
    chain = []
    while link := onward[start]:
        chain.append((start, *link))
        start = link[1]
    return chain
