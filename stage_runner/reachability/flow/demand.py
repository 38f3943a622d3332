"""Which of the statements of the dependencies' modules anything asks for.

Values run together where the analysis loses track of them, so that nearly all of a large library seems to escape. But
code gets hold of what a module defines only by reading that global, or from where the module has registered it. So a
statement is *asked for* once the project, or a statement that is asked for, reads a global that it binds. Until then,
no merely possible call leads into the functions and classes that it defines.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from stage_runner.reachability.flow.registering import Registries, has_lost_decorator
from stage_runner.reachability.flow.values import (
    Bound,
    Cells,
    Class,
    Container,
    Function,
    Site,
    Unit,
    Values,
    origin_of,
)

if TYPE_CHECKING:
    from stage_runner.reachability.flow.engine import Flow


class Demand:
    """What can be asked for is a statement, the cell of a global, or a name. None stands for the project."""

    def __init__(self, flow: "Flow") -> None:
        self._flow = flow
        self._asked: set[object] = {None}
        self._followers: dict[object, dict[object, None]] = defaultdict(dict)
        self._actions: dict[object, list[Callable[[], object]]] = defaultdict(list)
        self._held = Cells()
        self._definers: dict[str, list[object]] = defaultdict(list)  # of each method
        self._registries = Registries(self._definers.__getitem__, flow.program.passed_over)
        self._examined: set[ast.stmt] = set()
        self._unexamined: list[tuple[Unit, ast.stmt]] = []
        self._muted: object = None  # the unit whose reads hand nothing out

    @property
    def origin(self) -> object:
        """The statement on whose behalf the analysis now works."""
        return self._flow.frame.code.origin or self._flow.unit.origin

    def begin(self, statement: ast.stmt) -> None:
        """One at the top level of a dependency's module."""
        unit = self._flow.unit
        unit.origin = statement
        if statement not in self._examined:
            self.tie(statement, unit.statement)
            self._examined.add(statement)
            self._unexamined.append((unit, statement))

    def define(self, method: str) -> None:
        self._definers[method].append(self.origin)

    def use(self, wanted: object) -> None:
        if wanted not in self._asked and self._muted is not self._flow.unit:
            self.tie(self.origin, wanted)

    @contextmanager
    def muted(self) -> Iterator[None]:
        outer, self._muted = self._muted, self._flow.unit
        try:
            yield
        finally:
            self._muted = outer

    def tie(self, cause: object, effect: object) -> None:
        if cause not in self._asked:
            self._followers[cause][effect] = None
            return
        pending = [effect]
        while pending:
            if (each := pending.pop()) not in self._asked:
                self._asked.add(each)
                pending += self._followers.pop(each, ())
                for action in self._actions.pop(each, ()):
                    action()
                if each in self._held:
                    self._flow.touch(self._held.pop(each))

    def when(self, cause: object, action: Callable[[], object]) -> None:
        if cause in self._asked:
            action()
        else:
            self._actions[cause].append(action)

    def if_needed(self, action: Callable[[], object]) -> None:
        """Once the statement that is now at work is asked for."""
        self.when(self.origin, action)

    def is_asked(self, origin: object) -> bool:
        return origin in self._asked

    def holds_back(self, callee: object) -> bool:
        """The caller runs again if the callee comes to be asked for. What runs for an import is never held back."""
        flow = self._flow
        if flow.level.is_certain or flow.unit.asleep or (origin := origin_of(callee)) in self._asked:
            return False
        if is_held := bool(flow.doubt) or (flow.frame.unit is not None and self.origin in self._asked):
            flow.read(self._held[origin])
        return is_held

    def release(self) -> None:
        """A statement is examined once the names in it have their values."""
        for unit, statement in self._unexamined[-1:]:
            self._flow.later(Site(unit.frame, statement.lineno), self._examine)

    def _examine(self) -> None:
        while self._unexamined:
            unit, statement = self._unexamined.pop()
            for registry in self._registries.of(statement, unit.frame):
                self.tie(registry, statement)
            if has_lost_decorator(statement, unit.frame):
                self._flow.sleep.wake(unit)  # nothing marks the place where that may put it

    def stored(self, container: Container, values: Values) -> None:
        """Whoever has a lasting collection has what is put in it, and what that closes over."""
        for value in values if container.is_lasting else ():
            closed = value.parent.cells.values() if type(value) is Function and value.parent.code.makes_closures else ()
            for each in (value, *(inner for cell in closed for inner in cell.values if type(inner) is Function)):
                if type(each) in (Function, Class, Bound) and (origin := origin_of(each)) not in self._asked:
                    self.tie(container.origin, origin)
