"""What may happen to values that cannot be followed. This is what makes `unreachable` a finding and not a guess.

An escaped function may be called, and an escaped class made, with any arguments. Of an escaped object, every attribute
escapes too whose name some live code uses on an unknown receiver. None of this is acted on while certainties
are sought.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from stage_runner.reachability.flow import foreign
from stage_runner.reachability.flow.texts import ANY_TEXT
from stage_runner.reachability.flow.values import (
    ANYTHING,
    NOTHING,
    OBJECTS,
    UNKNOWN,
    Bound,
    Builtin,
    Cell,
    Cells,
    Class,
    Container,
    Foreign,
    Function,
    Instance,
    Module,
    Partial,
    Pattern,
    Site,
    Super,
    Values,
    Wrapper,
    any_arguments,
    origin_of,
)

if TYPE_CHECKING:
    from stage_runner.reachability.flow.engine import Flow

Holder = Instance | Class | Module
CONSTRUCTION = {
    "__init__",
    "__new__",
    "__init_subclass__",
    "__class_getitem__",
    "__post_init__",
    "__class__",
    "__dict__",
}
# The interpreter follows these wherever their receiver is known. Python calls the other special methods unseen.
FOLLOWED = {"__call__", "__getattr__", "__getattribute__", "__setattr__", "__get__", "__set__", "__enter__", "__exit__"}


class Escapes:
    def __init__(self, flow: "Flow") -> None:
        self._flow = flow
        self._pending: deque[Callable[[], None]] = deque()
        self._escaped: dict[object, Site] = {}
        self._holders: dict[str, list[Holder]] = defaultdict(list)  # the escaped objects that have each attribute
        self._open: dict[Holder, dict[Pattern, Site]] = {}  # the escaped objects, and what is exposed of each
        self._wanted: dict[str, Site | None] = dict.fromkeys(sorted(foreign.PROTOCOL_METHODS))
        self._patterns: dict[Pattern, Site] = {}
        self._computing: dict[str | None, Site] = {}  # the packages that use wholly computed names on unknown objects
        self._spelt: dict[str | None, dict[str, None]] = defaultdict(dict)  # by package: its strings that are names
        self._offered: dict[Holder, dict[str, None]] = defaultdict(dict)  # the converse of _holders
        self._stored: set[str] = set()
        self._stored_asleep = Cells()
        self._done: set[object] = set()

    def add(self, values: Values, why: str) -> None:
        if self._flow.unit.asleep:
            self._flow.sleep.put_off(values)
            return
        for value in values:
            if type(value) in OBJECTS and value not in self._escaped:
                self.add_at((value,), self._flow.site(self._flow.doubt or f"{describe(value)} {why}"))

    def add_at(self, values: Values, site: Site) -> None:
        for value in values:
            if type(value) in OBJECTS and value not in self._escaped:
                self._escaped[value] = site
                escape = partial(self._escape, value, site)
                origin = None if type(value) is Container else origin_of(value)
                self._flow.demand.when(origin, partial(self._pending.append, escape))

    def want(self, name: str) -> None:
        self._flow.demand.use(name)
        if name not in self._wanted and not self._flow.unit.asleep:
            self._flow.read(self._stored_asleep[name])
            self.want_at(name, self._flow.site(f"the object whose {name} is used here is not known"))

    def want_at(self, name: str, site: Site) -> None:
        if name not in self._wanted:
            self._wanted[name] = site
            self._pending.append(lambda: self._take_from_all(name, site))

    def want_matching(self, pattern: Pattern, *, is_called: bool = True) -> None:
        """A wholly computed name is taken to be one that the code has as a string, unless the project calls it."""
        package, site = self._flow.frame.code.source.package, self._flow.site("an attribute is chosen at run time")
        if self._flow.unit.asleep:
            return
        if pattern == ANY_TEXT and (package or not is_called):
            if package not in self._computing:
                self._computing[package] = site
                for name in [*self._spelt[package], *self._spelt[None]]:
                    self.want_at(name, site)
            return
        self._flow.demand.use(pattern)
        if pattern not in self._patterns:
            self._patterns[pattern] = site
            self._pending.append(lambda: self._expose_all(pattern, site))

    def spelt(self, name: str) -> None:
        package = self._flow.frame.code.source.package
        self._flow.demand.use(name)
        if name not in self._spelt[package]:
            self._spelt[package][name] = None
            if site := self._computing.get(package) if package else next(iter(self._computing.values()), None):
                self.want_at(name, site)

    def stored(self, name: str, values: Values) -> None:
        self.add(values, "is stored on an object that is not known")
        if self._flow.unit.asleep:
            self._flow.write(self._stored_asleep[name], ANYTHING)
        elif name not in self._stored:
            self._stored.add(name)
            self._pending.append(lambda: self._overwrite(name, self._holders[name]))

    def expose(self, holders: Values, why: str, pattern: Pattern = ANY_TEXT) -> None:
        """All their attributes, or those that match, escape."""
        for holder in holders if not self._flow.unit.asleep else ():
            if type(holder) is Module:
                self._flow.demand.use((holder, pattern))
            if isinstance(holder, Holder) and self._is_first((holder, pattern, "exposed")):
                site = self._flow.site(self._flow.doubt or f"{describe(holder)} {why}")
                self.add_at((holder,), site)
                self._pending.append(partial(self._expose, holder, pattern, site))

    def expose_fields(self, instance: Instance) -> None:
        if not self._flow.unit.asleep and self._is_first((instance, "fields")):
            site = self._flow.site(f"the fields of {describe(instance)} are handled as a dictionary")
            self._pending.append(lambda: self.open_cells(list(instance.fields.values()), site))

    def gained(self, holder: Holder, name: str) -> None:
        if holder in self._open:
            self._pending.append(partial(self._offer, holder, name))
        if isinstance(holder, Instance) and (holder, "fields") in self._done:
            site = self._flow.site(f"the fields of {describe(holder)} are handled as a dictionary")
            self._pending.append(lambda: self.open_cells([holder.fields[name]], site))

    def made(self, instance: Instance) -> None:
        flow = self._flow
        if flow.unit.asleep:
            return
        site = flow.site(f"Python may call a special method of {describe(instance)}")
        names = flow.classes.names(instance.of)
        # A proxy's special methods wake what it stands for, so they count only where they are seen to be used.
        for name in names if "__getattr__" not in names else ():
            if _is_special(name) and name not in FOLLOWED and (instance, name) not in self._done:
                self._pending.append(partial(self._call_special, instance, name, site))
        bases = instance.of.foreign
        if any(each is UNKNOWN or each.native or each.missing or foreign.hooks(each) for each in bases):
            self.expose((instance,), "has a base class that is not followed")
        elif flow.attributes.inherits_unseen(instance.of):
            self.add((instance,), "has a base class from the standard library")

    def release(self) -> None:
        while self._pending:
            self._pending.popleft()()

    def _is_first(self, event: object) -> bool:
        is_first = event not in self._done
        self._done.add(event)
        return is_first

    def _escape(self, value: object, site: Site) -> None:
        flow = self._flow
        if isinstance(value, Container):
            self.open_cells([value.elements, value.keys, *value.keyed.values()], site)
            flow.later(site, lambda: flow.containers.set_item((value,), ANYTHING, ANYTHING))
        elif isinstance(value, Builtin | Super):
            self.add_at((value.receiver,), site)
        elif isinstance(value, Wrapper):
            self.add_at((value.target,), site)
        elif isinstance(value, Function | Bound | Partial | Class):
            flow.later(site, lambda: self.add_at(flow.calls.call((value,), any_arguments(), "may call"), site))
        if isinstance(value, Function):
            self.open_cells([cell for key, cell in value.attributes.items() if type(key) is str], site)
        if isinstance(value, Instance):
            flow.write(value.tampered, NOTHING)
        if isinstance(value, Instance) and value.frame.unit:
            flow.sleep.wake(value.frame.unit)
        if isinstance(value, Holder):
            self._open.setdefault(value, {})
            for pattern, wanted_at in self._patterns.items():
                self._open[value].setdefault(pattern, wanted_at)
            flow.later(site, lambda: self._offer_all(value))

    def _offer_all(self, holder: Holder) -> None:
        flow = self._flow
        for name in flow.imports.member_names(holder) if isinstance(holder, Module) else flow.attributes.names(holder):
            self._offer(holder, name)

    def _offer(self, holder: Holder, name: str) -> None:
        if name in self._offered[holder]:
            return
        self._offered[holder][name] = None
        self._holders[name].append(holder)
        self._tie(holder, name, self._open[holder])
        if name in self._stored:
            self._overwrite(name, [holder])
        if name in self._wanted and name not in CONSTRUCTION:
            self._take(holder, name, self._wanted[name] or self._escaped[holder])
        elif _is_special(name):
            if isinstance(holder, Instance) or name == "__getattr__" or _is_of_metaclass(holder, name):
                self._take(holder, name, self._escaped[holder])
        elif name not in CONSTRUCTION:
            for pattern, site in self._open[holder].items():
                if pattern.matches(name):
                    self._take(holder, name, site)
                    break

    def _tie(self, holder: Holder, name: str, patterns: Iterable[Pattern]) -> None:
        """An escaped module's global is asked for by whatever uses its name, or a computed one that fits."""
        if isinstance(holder, Module) and holder.frame and (name == "__getattr__" or not _is_special(name)):
            fitting = [each for each in patterns if each.matches(name)]
            for cause in (None if _is_special(name) else name, *fitting, *((holder, each) for each in fitting)):
                self._flow.demand.tie(cause, holder.frame.cells[name])

    def _take_from_all(self, name: str, site: Site) -> None:
        for holder in self._holders[name] if name not in CONSTRUCTION else ():
            self._take(holder, name, site)

    def _take(self, holder: Holder, name: str, site: Site) -> None:
        if not self._is_first((holder, name, "taken")):
            return
        if self._flow.is_coarse and isinstance(holder, Instance | Class):
            owner = holder.of if isinstance(holder, Instance) else holder
            classes = [*owner.order, *(each for metaclass in owner.metaclasses for each in metaclass.order)]
            cells = [each.frame.cells[name] for each in classes if name in each.frame.cells]
            self.open_cells([*cells, holder.fields[name]] if isinstance(holder, Instance) else cells, site)
        else:
            self._flow.later(site, lambda: self._let_go(holder, name, site))

    def _let_go(self, holder: Holder, name: str, site: Site) -> None:
        with self._flow.demand.muted():
            self.add_at(self._flow.attributes.load((holder,), name), site)
        self._call_setters(holder, name)

    def _call_setters(self, holder: Holder, name: str) -> None:
        for member in self._flow.classes.look_up(holder.of, name) if isinstance(holder, Instance) else ():
            if type(member) is Wrapper and member.kind == "setter":
                self._flow.calls.call((Bound(member.target, holder),), any_arguments(), "may set")

    def _call_special(self, instance: Instance, name: str, site: Site) -> None:
        flow = self._flow

        def call() -> None:
            methods = tuple(each for each in flow.attributes.method(instance, name) if type(each) is Bound)
            flow.calls.call(methods, any_arguments(), "may call")

        if self._is_first((instance, name)):
            flow.later(site, call)

    def _overwrite(self, name: str, holders: list[Holder]) -> None:
        for holder in holders:
            if isinstance(holder, Instance):
                self._flow.later(self._escaped[holder], partial(self._flow.attributes.store, (holder,), name, ANYTHING))

    def _expose(self, holder: Holder, pattern: Pattern, site: Site) -> None:
        patterns = self._open.setdefault(holder, {})
        if (type(holder) is Module or ANY_TEXT not in patterns) and pattern not in patterns:
            patterns[pattern] = site
            for name in self._offered[holder]:
                self._tie(holder, name, [pattern])
                if pattern.matches(name) and name not in CONSTRUCTION and not _is_special(name):
                    self._take(holder, name, site)

    def _expose_all(self, pattern: Pattern, site: Site) -> None:
        for holder in list(self._open):
            self._expose(holder, pattern, site)

    def open_cells(self, cells: list[Cell], site: Site) -> None:
        for cell in cells:
            cell.escapes = cell.escapes or site
            self._flow.sleep.wake_writers(cell)
            self.add_at((*cell.values, *cell.overflow), site)


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__") and name not in CONSTRUCTION


def _is_of_metaclass(holder: Holder, name: str) -> bool:
    metaclasses = holder.metaclasses if isinstance(holder, Class) else ()
    return any(name in each.frame.code.names for metaclass in metaclasses for each in metaclass.order)


def describe(value: object) -> str:
    if isinstance(value, Bound | Wrapper):
        return describe(value.target)
    if isinstance(value, Instance):
        return f"a {value.of.frame.code.title}"
    if isinstance(value, Class):
        return value.frame.code.title
    if isinstance(value, Function):
        return value.code.title
    if isinstance(value, Module | Foreign):
        return value.name
    return "a collection" if isinstance(value, Container) else "a value"
