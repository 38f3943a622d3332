"""Which code runs for the project, as opposed to running only while a dependency is imported."""

from collections import defaultdict

from stage_runner.reachability.flow.engine import Flow
from stage_runner.reachability.flow.guesses import GUESSED
from stage_runner.reachability.flow.values import Edge, Frame, Level

IMMEDIATE = ("calls", "makes a", "reads the property", "imports")


class Use:
    def __init__(self, flow: Flow) -> None:
        # A class's body and a comprehension share their callers with the code around them, and so count as it.
        callees: dict[int, list[tuple[Edge, Frame]]] = defaultdict(list)
        starts: list[tuple[Edge, Frame]] = []
        for frame in (each for codes in flow.codes.values() for code in codes.values() for each in code.frames):
            if frame.is_import and frame.code.source not in flow.imports.programs:
                continue
            for caller, edge in frame.callers.items():
                # What an import hands on may be called at any time after it.
                is_start = caller.code.source.package is None or edge.doubt or not edge.verb.startswith(IMMEDIATE)
                (starts if is_start else callees[id(caller.callers)]).append((edge, frame))
        self._levels: dict[Frame, Level] = {}
        for level in (each for each in Level if each <= flow.level):
            fitting = {each for each in Level if each.suffices_for(level)}
            pending, seen = list(starts), set()
            while pending:
                edge, frame = pending.pop()
                if frame not in seen and edge.level in fitting:
                    seen.add(frame)
                    self._levels.setdefault(frame, level)
                    pending += callees[id(frame.callers)]

        imports = (each.frame for each in flow.imports.modules.values() if each.frame)
        self._on_import: set[Frame] = set()
        pending = [each for frame in imports for each in callees[id(frame.callers)]]
        while pending:
            edge, frame = pending.pop()
            if frame not in self._on_import and edge.verb != GUESSED:
                self._on_import.add(frame)
                pending += callees[id(frame.callers)]

    def level_with_imports(self, frame: Frame) -> Level:
        """A guess is no ground for saying that an import runs it."""
        if (level := self.level(frame)) is not None and level.is_certain:
            return level
        return frame.level if frame in self._on_import else max(frame.level, Level.POSSIBLE)

    def level(self, frame: Frame) -> Level | None:
        level = self._levels.get(frame) if frame.code.source.package else frame.level
        return None if level is None else max(level, frame.level)
