"""The analysis's state, and the loop that runs it until nothing changes.

Code is interpreted abstractly, and only once something leads to it. Every variable holds all the values that it is
ever given. A value that goes where it cannot be followed *escapes*, and comes back as UNKNOWN.
"""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

from stage_runner.reachability.flow.attributes import Attributes
from stage_runner.reachability.flow.calls import Calls
from stage_runner.reachability.flow.classes import Classes
from stage_runner.reachability.flow.containers import Containers
from stage_runner.reachability.flow.demand import Demand
from stage_runner.reachability.flow.escapes import Escapes, describe
from stage_runner.reachability.flow.expressions import Expressions
from stage_runner.reachability.flow.filters import Filters
from stage_runner.reachability.flow.guesses import Guesses
from stage_runner.reachability.flow.imports import Imports
from stage_runner.reachability.flow.naming import Naming
from stage_runner.reachability.flow.program import Program, SourceFile
from stage_runner.reachability.flow.scopes import Code
from stage_runner.reachability.flow.sleep import Sleep
from stage_runner.reachability.flow.statements import Statements
from stage_runner.reachability.flow.stdlib import StandardLibrary
from stage_runner.reachability.flow.values import (
    DATA,
    OBJECTS,
    OTHER,
    UNKNOWN,
    Cell,
    Edge,
    Foreign,
    Frame,
    Level,
    Pattern,
    Site,
    Unit,
    Values,
)

# Past these, a cell holds "any text" or "anything", which bounds how often its readers run.
MAX_TEXTS = 16
MAX_VALUES = 40
# A package that has taken this many calls is followed more coarsely from then on. Its values escape sooner, so this
# can turn a verdict into `unknown` and never into `unreachable`.
GENEROUS_CALLS = 12_000
THRIFTY_VALUES = 6
# Past this much work, merely possible calls are no longer matched with their arguments: everything in one
# escapes, and each function is read once.
GENEROUS_RUNS = 30_000
# A callee runs at once, so that its caller need not run again for its result. Deeper ones wait their turn.
MAX_NESTING = 60
QUEUES = 6
FIRST_LOOK = 10_000  # runs before it is first asked whether the verdicts are settled


class OutOfTimeError(Exception):
    pass


class Flow:
    def __init__(self, program: Program, deadline: float) -> None:
        self.program, self._deadline = program, deadline
        self.level = Level.CERTAIN
        self.line = 1
        self.doubt = ""  # why the calls now being made are only possible
        self.codes: dict[SourceFile, dict[Any, Code]] = {}
        self.unbounded: list[tuple[Site, Level]] = []  # places from which any code at all may run
        self.effort: Counter[str | None] = Counter()  # calls, by package
        self.is_coarse = False
        self._runs, self._next_look = 0, FIRST_LOOK
        self.unit: Unit
        self.frame: Frame
        # By how often each has run: a busy unit waits longest, and then takes in many changes at once.
        self._queues: list[deque[Unit]] = [deque() for _ in range(QUEUES)]
        self._stuck: dict[Unit, None] = {}
        self._nesting = 0
        self.attributes = Attributes(self)
        self.calls = Calls(self)
        self.classes = Classes(self)
        self.containers = Containers(self)
        self.demand = Demand(self)
        self.escapes = Escapes(self)
        self.expressions = Expressions(self)
        self.filters = Filters(self)
        self.guesses = Guesses(self)
        self.imports = Imports(self)
        self.naming = Naming(self)
        self.sleep = Sleep(self)
        self.statements = Statements(self)
        self.stdlib = StandardLibrary(self)

    def read(self, cell: Cell) -> Values:
        unit = self.unit
        cell.readers[unit] = unit.runs
        if cell.sleepers is not None:
            self.sleep.note_read(cell)
        return cell.values

    def write(self, cell: Cell, values: Values, limit: int = MAX_VALUES) -> None:
        if self.unit.asleep:
            self.sleep.note_write(cell, values)
        if values is cell.latest or values is cell.values:
            return
        cell.latest = values
        members = cell.members
        for value in values:
            if value not in members:
                self._add(cell, values, limit)
                return

    def keep(self, cell: Cell, values: Values) -> None:
        """Write to a cell that code which is not seen could write too, so that it decides no condition."""
        if values is cell.latest and not self.unit.asleep:
            return
        kept = values
        for value in values:
            if value is None or type(value) is str or type(value) is bool:
                kept = (*[each for each in values if each is not None and type(each) is not bool], OTHER)
                break
        self.write(cell, kept)
        cell.latest = values

    def _add(self, cell: Cell, values: Values, limit: int) -> None:
        members = cell.members if isinstance(cell.members, set) else set(cell.members)
        added: list[object] = []
        if limit == MAX_VALUES and self.is_thrifty(self.frame.code):
            limit = THRIFTY_VALUES
        for value in values:
            if value in members:
                continue
            members.add(value)
            if type(value) is str or type(value) is Pattern:
                cell.texts += 1
                if cell.texts <= MAX_TEXTS:
                    added.append(value)
                    continue
                stand_in = DATA
            elif len(cell.values) + len(added) - min(cell.texts, MAX_TEXTS) < limit or value in (UNKNOWN, DATA, OTHER):
                added.append(value)
                continue
            else:
                stand_in = UNKNOWN
                if cell.sleepers is None or cell.escapes:
                    self.escapes.add_at((value,), self.site(f"{describe(value)} is one of too many values to follow"))
                else:
                    cell.overflow += (value,)
            if stand_in not in members:
                members.add(stand_in)
                added.append(stand_in)
        cell.values += tuple(added)
        cell.members = members if len(members) > 3 or len(members) != len(cell.values) else cell.values
        if added:
            self.touch(cell)
            if cell.escapes:
                self.escapes.add_at(tuple(added), cell.escapes)

    def touch(self, cell: Cell) -> None:
        if cell.readers:
            for unit, run in cell.readers.items():
                if run == unit.runs and not unit.queued:
                    self._enqueue(unit)
            cell.readers = {}

    def gives_up(self) -> bool:
        """Asked where nothing was found. While certainties are sought, it may yet be; after that, assume anything."""
        if self.level.is_certain:
            self._stuck[self.unit] = None
        return not self.level.is_certain

    def run_again(self, unit: Unit) -> None:
        """For the sake of what it lets escape, so not while certainties are sought."""
        if self.level.is_certain:
            self._stuck[unit] = None
        elif not unit.queued:
            self._enqueue(unit)

    def is_thrifty(self, code: Code) -> bool:
        return self.effort[code.source.package] > GENEROUS_CALLS

    def narrowed(self, values: Values) -> Values:
        """Receivers or callees, as few as the package's share of the effort allows."""
        if len(values) <= THRIFTY_VALUES + 2 or not self.is_thrifty(self.frame.code):
            return values
        objects = [each for each in values if type(each) in OBJECTS]
        if len(objects) <= THRIFTY_VALUES:
            return values
        self.escapes.add(tuple(objects[THRIFTY_VALUES:]), "is one of too many values to follow")
        return (*objects[:THRIFTY_VALUES], *(each for each in values if type(each) is Foreign), UNKNOWN)

    def site(self, why: str = "") -> Site:
        return Site(self.frame, self.line, why)

    def code(self, source: SourceFile, name: str, node: Any = None) -> Code:
        codes = self.codes.setdefault(source, {})
        if (key := node or name) not in codes:
            codes[key] = Code(source, name, node, self.demand.origin if node and source.package else None)
        return codes[key]

    def new_frame(self, code: Code, parent: Frame | None) -> Frame:
        code.scan()
        code.frames.append(frame := Frame(code, parent, self.level))
        return frame

    def link(self, callee: Frame, verb: str) -> None:
        if self.frame not in callee.callers:
            callee.callers[self.frame] = Edge(self.line, verb, self.level, self.doubt)
        if callee.unit and callee.unit.asleep and not self.unit.asleep:
            self.sleep.wake(callee.unit)

    def lose_track(self, why: str) -> None:
        if len(self.unbounded) < 100 and all(site[:2] != self.site()[:2] for site, _ in self.unbounded):
            self.unbounded.append((self.site(why), self.level))

    def later(self, site: Site, action: Callable[[], object]) -> None:
        """Do something on behalf of a line. The site's `why` makes whatever it calls only possible."""

        def act() -> None:
            self.doubt = site.why
            action()

        unit = Unit(site.frame, site.line, act)
        self._enqueue(unit)

    def start(self, frame: Frame, line: int, action: Callable[[], object], statement: object = None) -> None:
        unit = Unit(frame, line, action)
        if frame.parent:
            frame.unit, unit.asleep, unit.statement = unit, self.unit.asleep, frame.code.origin
        elif frame.is_import and frame.code.source not in self.imports.programs:
            unit.asleep, unit.statement = True, statement
        unit.origin = unit.statement
        if self._nesting >= MAX_NESTING:
            self._enqueue(unit)
            return
        outer = self.unit, self.frame, self.line, self.doubt
        self._nesting += 1
        try:
            self._run(unit)
        finally:
            self._nesting -= 1
            self.unit, self.frame, self.line, self.doubt = outer

    def settle(self, level: Level, is_enough: Callable[[], bool]) -> bool:
        """True if it stopped early, since going on could change no verdict."""
        self.level = level
        if not level.is_certain:
            for unit in self._stuck:
                if not unit.queued:
                    self._enqueue(unit)
            self._stuck.clear()
        while True:
            while queue := next(filter(None, self._queues), None):
                self._run(queue.popleft())
                if self._runs >= self._next_look:
                    self._next_look = self._runs + max(FIRST_LOOK, self._runs // 2)
                    if is_enough():
                        return True
            if not self._runs:
                return False
            self.unit = Unit(self.frame, self.line, tuple)  # what follows is done for no unit, least of all one asleep
            if level.is_certain:
                self.guesses.renew()
                self.naming.release()
            else:
                self.demand.release()
                self.naming.release()
                self.escapes.release()
            if not any(self._queues):
                return False

    def _enqueue(self, unit: Unit) -> None:
        unit.queued = True
        self._queues[min(unit.runs.bit_length(), QUEUES - 1)].append(unit)

    def _run(self, unit: Unit) -> None:
        if time.monotonic() > self._deadline:
            raise OutOfTimeError
        unit.queued = False
        unit.runs += 1
        self._runs += 1
        self.is_coarse |= self._runs > GENEROUS_RUNS and not self.level.is_certain
        self.unit, self.frame, self.line, self.doubt = unit, unit.frame, unit.line, ""
        if unit.asleep and (self.is_coarse or self.is_thrifty(unit.frame.code)):
            # Values are now let go without a trace of where they went, so it sleeps only while it is not asked for.
            unit.asleep = not self.demand.is_asked(unit.statement)
            self.sleep.wake(unit)
        try:
            unit.action()
        except RecursionError:
            self.lose_track("the code is nested too deeply to follow")
        except (AttributeError, LookupError, TypeError, ValueError):
            # Python is too large a language for one odd statement to cost a user every other verdict.
            logging.exception("The analysis failed at %s:%d", self.frame.code.source.path, self.line)
            self.lose_track("the analysis failed on this line")

    def holds_objects(self, values: Values) -> bool:
        return any(type(value) in OBJECTS for value in values)
