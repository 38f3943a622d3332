"""What a dependency lets escape while it is imported waits until other code can come by it.

Importing a large library hands many of its classes and functions to code that is not followed. Taking them all to be
called would leave no verdict but `unknown`. So a unit that runs only for an import is *asleep*, and its escapes have no
effect. It is remembered on each cell where it leaves an unknown value, or finds one that it may have put something in.
It wakes, and runs again, when code that is awake reads such a cell or calls its function, but not before its statement
is asked for.
"""

from collections import defaultdict
from functools import partial
from typing import TYPE_CHECKING

from stage_runner.reachability.flow.values import ANYTHING, UNKNOWN, Cell, Container, Instance, Unit, Values

if TYPE_CHECKING:
    from stage_runner.reachability.flow.engine import Flow


class Sleep:
    def __init__(self, flow: "Flow") -> None:
        self._flow = flow
        self._sources: dict[Unit, list[Cell]] = defaultdict(list)  # where each has found unknown values
        self._roused: set[Unit] = set()

    def wake(self, unit: Unit) -> None:
        if unit.asleep and unit not in self._roused:
            self._roused.add(unit)
            self._flow.demand.when(unit.statement, partial(self._get_up, unit))

    def _get_up(self, unit: Unit) -> None:
        if unit.asleep:
            unit.asleep = False
            self._flow.run_again(unit)

    def wake_writers(self, cell: Cell) -> None:
        sleepers, cell.sleepers = cell.sleepers, None
        for unit in sleepers or ():
            self.wake(unit)

    def note_read(self, cell: Cell) -> None:
        flow = self._flow
        if not flow.unit.asleep:
            self.wake_writers(cell)
            flow.escapes.add(cell.overflow, "is one of too many values to follow")
        elif UNKNOWN in cell.members:
            self._sources[flow.unit].append(cell)

    def note_write(self, cell: Cell, values: Values) -> None:
        for value in values:
            if value is UNKNOWN:
                self._remember(cell, self._flow.unit)
            elif type(value) is Instance and value.frame.unit and value.frame.unit.asleep:
                self._remember(cell, value.frame.unit)  # Python may call its special methods wherever it goes

    def put_off(self, values: Values) -> None:
        """They may have gone into any unknown object that the unit has met, or into one another."""
        if self._flow.holds_objects(values):
            for cell in self._sources.pop(self._flow.unit, ()):
                self._remember(cell, self._flow.unit)
        for value in values:
            if type(value) is Instance:
                self._flow.write(value.of.unseen, ANYTHING)
            elif type(value) is Container and self._flow.gives_up():
                self._flow.containers.set_item((value,), ANYTHING, ANYTHING)

    def lose(self, values: Values) -> None:
        """They escape at once, since they go where no unknown value marks the place: into data or a foreign module."""
        flow = self._flow
        if flow.unit.asleep and flow.holds_objects(values):
            site = flow.site("an object is stored where it is not followed")
            flow.demand.if_needed(partial(flow.escapes.add_at, values, site))

    def _remember(self, cell: Cell, unit: Unit) -> None:
        if cell.sleepers is None:
            self.wake(unit)
        elif isinstance(cell.sleepers, dict):
            cell.sleepers[unit] = None
        else:
            cell.sleepers = {unit: None}
