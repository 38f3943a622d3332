"""What an expression may evaluate to. Short strings, None, True and False stand for themselves."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, NamedTuple

from stage_runner.reachability.flow.program import SourceFile
from stage_runner.reachability.flow.scopes import Code, FunctionNode

Values = tuple[Any, ...]
UNLIMITED = 1 << 30  # for a cell that must keep every value


class Marker:
    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name


UNKNOWN = Marker("unknown")  # anything, including whatever has escaped
DATA = Marker("data")  # text, or a built-in container of plain data
OTHER = Marker("other")  # a constant that is not followed. It only keeps a condition from being decided
ANYTHING: Values = (UNKNOWN,)
SOME_DATA: Values = (DATA,)
NOTHING: Values = (OTHER,)


class Level(IntEnum):
    """The phases of the analysis, and so how sure it is that code first met in one of them runs."""

    CERTAIN = 0
    POSSIBLE = 1
    CERTAIN_IN_TESTS = 2
    POSSIBLE_IN_TESTS = 3

    @property
    def is_certain(self) -> bool:
        return self in (Level.CERTAIN, Level.CERTAIN_IN_TESTS)

    def suffices_for(self, wanted: "Level") -> bool:
        return self <= wanted and (self.is_certain or not wanted.is_certain)


class Pattern(NamedTuple):
    """A string of which only the ends are known."""

    prefix: str
    suffix: str

    def matches(self, text: str) -> bool:
        return text.startswith(self.prefix) and text.endswith(self.suffix)


class Unit:
    """Work that is done again whenever a cell that it has read gains a value."""

    __slots__ = ("action", "asleep", "frame", "line", "origin", "queued", "runs", "statement")

    def __init__(self, frame: "Frame", line: int, action: Callable[[], object]) -> None:
        self.frame, self.line, self.action = frame, line, action
        self.asleep = False  # see sleep.py
        self.statement: object = None  # of a dependency's module, that it runs or is defined by; see demand.py
        self.origin: object = None  # the same, or the statement inside that one at which it now is
        self.runs = 0
        self.queued = False


class Cell:
    """A variable, field or element: every value that it is ever given."""

    __slots__ = ("escapes", "latest", "members", "overflow", "readers", "sleepers", "texts", "values")

    def __init__(self) -> None:
        self.values: Values = ()
        self.latest: Values = ()  # what it was last given, which is often given again
        self.members: set[Any] | Values = ()
        self.readers: dict[Unit, int] = {}
        self.overflow: Values = ()  # those that it has no room for. They escape once it is read
        self.sleepers: dict[Unit, None] | Values | None = ()  # None once a unit that is awake has read it
        self.texts = 0
        self.escapes: Site | None = None


class Cells(dict[Any, Cell]):
    def __missing__(self, key: Any) -> Cell:
        cell = self[key] = Cell()
        return cell


class Site(NamedTuple):
    frame: "Frame"
    line: int
    why: str = ""


class Edge(NamedTuple):
    line: int
    verb: str
    level: Level
    doubt: str  # empty if the line is known to lead there


class Frame:
    """Code in one context, with its variables."""

    __slots__ = ("callers", "cells", "code", "level", "made", "module", "owner", "parent", "returns", "unit")

    def __init__(self, code: Code, parent: "Frame | None", level: Level) -> None:
        self.code, self.parent, self.level = code, parent, level
        self.module: Frame = parent.module if parent else self
        self.owner: Class | None = parent.owner if parent else None  # the class whose body it stands in
        self.cells = Cells()
        self.returns = Cell()
        self.unit: Unit | None = None  # that runs it. A module has one for each statement instead
        self.callers: dict[Frame, Edge] = {}
        self.made: dict[object, Any] = {}  # each expression makes one object, however often it is evaluated

    @property
    def is_import(self) -> bool:
        """Whether it is the top level of a dependency's module."""
        return self.code.source.package is not None and self.callers is self.module.callers


@dataclass(eq=False, slots=True)
class Module:
    name: str
    frame: Frame | None  # None for a folder with no __init__.py
    source: SourceFile | None
    shape: Cell = field(default_factory=Cell)  # touched when it gains a name
    replaced: bool = False  # it puts another object in its place in sys.modules


@dataclass(eq=False, slots=True)
class Function:
    code: Code
    node: FunctionNode
    parent: Frame
    defaults: Cells = field(default_factory=Cells)
    attributes: Cells = field(default_factory=Cells)
    frames: dict[object, Frame] = field(default_factory=dict)

    @property
    def method_of(self) -> "Class | None":
        arguments = self.node.args.args
        return self.parent.owner if self.parent.code.is_class and arguments and arguments[0].arg == "self" else None


@dataclass(eq=False, slots=True)
class Class:
    frame: Frame
    bases: Values = ()
    order: "list[Class]" = field(default_factory=list)  # of method resolution
    foreign: Values = ()  # ancestors whose code is not followed
    ambiguous: bool = False  # a base could be one of several classes, so none of them hides another's method
    metaclasses: Values = ()
    shape: Cell = field(default_factory=Cell)  # touched when any of the above changes
    instance: "Instance | None" = None
    descriptors: "dict[object, Instance]" = field(default_factory=dict)  # if it has __get__: by where each is made
    instances: Cell = field(default_factory=Cell)  # its own and its subclasses'
    unseen: Cell = field(default_factory=Cell)  # stands for what code that is not followed keeps in its instances
    descendants: Cell = field(default_factory=Cell)  # its subclasses, and the classes whose metaclass it is


@dataclass(eq=False, slots=True)
class Instance:
    """All the instances of one class, or one descriptor."""

    of: Class
    frame: Frame  # stands for the making of one, in call paths
    fields: Cells = field(default_factory=Cells)
    unnamed: Cell = field(default_factory=Cell)  # fields that are set under names not known
    options: set[str] = field(default_factory=set)  # fields whose constants decide conditions
    tampered: Cell = field(default_factory=Cell)  # has a value once code that is not seen could set them


@dataclass(eq=False, slots=True)
class Container:
    """A collection, iterator or generator. A tuple's and a dictionary's elements are told apart by constant keys."""

    is_mapping: bool = False
    origin: object = None  # the statement that makes it
    is_lasting: bool = False  # made by a module, a class or a constructor
    keyed: Cells = field(default_factory=Cells)
    rest: Cell = field(default_factory=Cell)
    elements: Cell = field(default_factory=Cell)
    keys: Cell = field(default_factory=Cell)


class Bound(NamedTuple):
    target: Any
    receiver: Any


class Wrapper(NamedTuple):
    kind: Literal["classmethod", "staticmethod", "property", "classproperty", "setter"]
    target: Any


class Super(NamedTuple):
    after: Class
    receiver: Any


class Builtin(NamedTuple):
    """A method of a container or a string."""

    receiver: Any
    name: str
    tag: str = "builtin"  # tuples compare by content, so this keeps it apart from a Pattern


class Foreign(NamedTuple):
    """From the standard library, a compiled module, or a module that is not there."""

    name: str
    native: str | None = None  # the package of a compiled module
    missing: bool = False


@dataclass(slots=True)
class Arguments:
    positional: list[Values] = field(default_factory=list)
    named: dict[str, Values] = field(default_factory=dict)
    more_positional: Values = ()  # what * may spread over the later positions
    more_named: Values = ()
    spread: bool = False  # with * or **, any argument may also be absent
    node: ast.AST | None = None

    def after(self, first: Values) -> "Arguments":
        positional = [first, *self.positional]
        return Arguments(positional, self.named, self.more_positional, self.more_named, self.spread, self.node)

    def from_position(self, start: int) -> "Arguments":
        positional = self.positional[start:]
        return Arguments(positional, self.named, self.more_positional, self.more_named, self.spread, self.node)

    def at(self, position: int, name: str = "") -> Values:
        return (
            self.positional[position] if position < len(self.positional) else self.named.get(name, self.more_positional)
        )

    def everything(self) -> Values:
        given = (*self.positional, *self.named.values(), self.more_positional, self.more_named)
        return tuple(value for values in given for value in values)


def any_arguments() -> Arguments:
    return Arguments(more_positional=ANYTHING, more_named=ANYTHING, spread=True)


@dataclass(eq=False, slots=True)
class Partial:
    target: Cell = field(default_factory=Cell)
    arguments: Cells = field(default_factory=Cells)  # by position or name


OBJECTS = {Module, Function, Class, Instance, Container, Bound, Wrapper, Super, Builtin, Partial}
CODE = {Module, Function, Class, Bound}
CALLBACKS = {Function, Bound, Partial}


def origin_of(value: object) -> object:
    """The statement of a dependency's module that defines it or its class, or that makes it."""
    if isinstance(value, Bound):
        return origin_of(value.receiver) or origin_of(value.target)
    if isinstance(value, Instance):
        return origin_of(value.of)
    if isinstance(value, Class):
        return value.frame.code.origin
    return value.code.origin if isinstance(value, Function) else value.origin if isinstance(value, Container) else None


def united(groups: list[Values]) -> Values:
    if len(groups) == 1:
        return groups[0]
    return tuple({value: None for values in groups for value in values})
