"""The library's public API, as its headers declare it and its object code confirms it."""

from typing import Literal

from stage_runner.contracts.base import Document, Model
from stage_runner.contracts.library import Language

TypeKind = Literal["void", "bool", "int", "float", "enum", "pointer", "array", "record", "function", "other"]


class CType(Model):
    kind: TypeKind
    spelling: str  # as a harness writes it, without top-level qualifiers
    const: bool = False
    size: int = 0  # bytes; for an array, elements
    signed: bool = False
    name: str = ""  # of the enum or record; for an integer, its canonical spelling
    aliases: list[str] = []  # the typedefs that lead to it, outermost first
    reference: bool = False  # a C++ reference, described like a pointer
    target: "CType | None" = None  # what is pointed to, the element, or a function's result
    params: list["Variable"] = []  # of a function type

    @property
    def is_number(self) -> bool:
        return self.kind in ("bool", "int", "float", "enum")

    def points_to(self, *kinds: TypeKind) -> "CType | None":
        return self.target if self.kind == "pointer" and self.target and self.target.kind in kinds else None


class Variable(Model):
    """A parameter or a field."""

    name: str
    type: CType
    default: str = ""  # a C++ default argument, as it is written
    null_checked: bool = False  # the body tests it for null
    constant: str = ""  # what the library's own wrapper macro always passes
    examples: list[int | str | None] = []  # constants that the repository's own code passes, the commonest first


class Function(Model):
    name: str  # qualified
    symbol: str
    header: str  # as it is included
    result: CType
    params: list[Variable]  # a method's first is its object
    kind: Literal["function", "method", "constructor"] = "function"
    variadic: bool = False
    deprecated: str | None = None
    doc: str = ""
    file: str = ""  # where it is defined, relative to the source
    preconditions: list[str] = []  # what it asserts of its parameters, in public terms
    hazards: list[str] = []  # what it does to the machine, such as running a program
    opens_files: bool = False
    may_free: bool = False
    times_called: int = 0  # in as much of the repository's own code as was read
    # An estimate of the code that it can run: a hexadecimal bit map, each bit about equally much code.
    reach_map: str = "0"
    # Arguments after the fixed ones cannot be derived from types, so calls are taken from the repository's own code.
    known_calls: list[list[str]] = []

    @property
    def reach(self) -> int:
        return int(self.reach_map, 16)

    @property
    def short_name(self) -> str:
        return self.name.rpartition("::")[2]


class Record(Model):
    spelling: str
    size: int = 0  # 0 when it is opaque
    fields: list[Variable] = []
    is_class: bool = False  # has methods, constructors or hidden fields
    is_union: bool = False
    bases: list[str] = []
    abstract: bool = False
    destructible: bool = True
    copyable: bool = True


class Header(Model):
    include: str
    path: str  # relative to the task's folder
    language: Language


class Api(Document):
    """fuzz/analysis_context.json"""

    headers: list[Header] = []
    defines: list[str] = []  # NAME or NAME=VALUE: macros that its headers need, or that reveal more of it
    functions: list[Function] = []
    records: dict[str, Record] = {}
    enums: dict[str, dict[str, int]] = {}
    integers: dict[str, int] = {}  # named constants
    strings: dict[str, str] = {}
    uses_longjmp: bool = False
