"""One source file as its build compiles it: what it defines, and exactly what each definition refers to."""

import bisect
import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path

from clang.cindex import Cursor, CursorKind, LinkageKind, SourceLocation

from stage_runner.contracts.api import CType, Function, Variable
from stage_runner.contracts.function import DefinitionKind
from stage_runner.contracts.library import CompileUnit
from stage_runner.knowledge.libclang.declarations import FUNCTIONS, read_function
from stage_runner.knowledge.libclang.parsing import parse_source
from stage_runner.knowledge.libclang.types import TypeReader, qualified_name
from stage_runner.knowledge.outline import Definition
from stage_runner.toolchain.flavours import LENIENCE

RECORDS = {CursorKind.STRUCT_DECL, CursorKind.CLASS_DECL, CursorKind.UNION_DECL}
TEMPLATES = {CursorKind.CLASS_TEMPLATE, CursorKind.CLASS_TEMPLATE_PARTIAL_SPECIALIZATION, CursorKind.FUNCTION_TEMPLATE}
SCOPES = {CursorKind.NAMESPACE, CursorKind.LINKAGE_SPEC, *RECORDS, *TEMPLATES} - {CursorKind.FUNCTION_TEMPLATE}
ANY_FUNCTION = {*FUNCTIONS, CursorKind.FUNCTION_TEMPLATE, CursorKind.DESTRUCTOR, CursorKind.CONVERSION_FUNCTION}
TYPES = {CursorKind.TYPEDEF_DECL, CursorKind.TYPE_ALIAS_DECL, CursorKind.ENUM_DECL, CursorKind.CLASS_TEMPLATE, *RECORDS}
CASTS = {CursorKind.CSTYLE_CAST_EXPR, CursorKind.CXX_STATIC_CAST_EXPR, CursorKind.VAR_DECL}


class ParsedUnit:
    """Files are named relative to the tree, and only the tree's own definitions are given."""

    def __init__(self, root: Path, tree: str, unit: CompileUnit) -> None:
        self.unit, self._root = unit, root.resolve()
        self._tree = self._root / tree
        flags = [f"-working-directory={self._root}", *unit.flags, *LENIENCE, "-UNDEBUG"]
        self._parsed = parse_source(str(self._root / unit.source), unit.language, flags)
        self._content = cache(lambda file: (self._tree / file).read_bytes().decode("latin-1"))
        self._relative = cache(self._within_tree)
        self._cursors: dict[Definition, Cursor] = {}
        self._declared: list[Cursor] = []
        self._expansions: dict[str, list[Cursor]] = defaultdict(list)
        self._macros: dict[str, Cursor] = {}
        self.types = TypeReader(unit.language == "c++", self._text)
        self._collect(self._parsed.cursor)

    @cached_property
    def files(self) -> dict[str, str]:
        """Those that it reads, with the names that clang has for them."""
        names = [self._parsed.spelling, *(each.include.name for each in self._parsed.get_includes())]
        return {file: name for name in names if (file := self._relative(name))}

    def functions(self, name: str | None = None) -> list[Definition]:
        cursors = (each for each in self._declared if name in (None, each.spelling.partition("<")[0], each.spelling))
        found = (self._definition(each) for each in cursors if each.kind in ANY_FUNCTION and each.is_definition())
        return [each for each in found if each]

    def is_local(self, function: Definition) -> bool:
        return self._cursors[function].linkage in (LinkageKind.INTERNAL, LinkageKind.UNIQUE_EXTERNAL)

    def parameters(self, function: Definition) -> list[tuple[str, str]]:
        children = self._cursors[function].get_children()
        is_template = self._cursors[function].kind == CursorKind.FUNCTION_TEMPLATE
        listed = children if is_template else self._cursors[function].get_arguments()
        return [(each.spelling, each.type.spelling) for each in listed if each.kind == CursorKind.PARM_DECL]

    def declaration(self, function: Definition) -> Function | None:
        """None for what a harness cannot name, such as a template."""
        cursor = self._cursors[function]
        return read_function(cursor, self.types, "") if _is_callable(cursor) else None

    def taken_for(self, function: Definition, parameter: str) -> CType | None:
        """The struct pointer to which the function converts an untyped one."""
        for cursor in self._cursors[function].walk_preorder():
            operand = list(cursor.get_children())[-1:] if cursor.kind in CASTS else []
            if operand and self._text(operand[0]) == parameter:
                ctype = self.types.read(cursor.type)
                if ctype.points_to("record"):
                    return ctype
        return None

    @cached_property
    def callables(self) -> list[Function]:
        """All that a harness in this unit could call, each once."""
        cursors = {each.mangled_name: each for each in self._declared if _is_callable(each)}
        return [read_function(each, self.types, "") for each in cursors.values() if not each.is_deleted_method()]

    @cached_property
    def variables(self) -> list[Variable]:
        cursors = (each for each in self._declared if each.kind == CursorKind.VAR_DECL)
        return [Variable(name=qualified_name(each), type=self.types.read(each.type)) for each in cursors]

    def knows(self, definition: Definition) -> bool:
        return definition in self._cursors

    def uses(self, definition: Definition) -> tuple[list[Definition], list[str]]:
        """What it refers to in the tree, and the names of the functions that it calls outside."""
        cursor = self._cursors[definition]
        found: list[Definition | None] = [self._definition(each) for each in self._macros_in(definition)]
        outside = []
        for node in cursor.walk_preorder() if definition.kind != "macro" else ():
            if (referenced := node.referenced) is None or referenced in (node, cursor):
                continue
            if referenced.kind == CursorKind.ENUM_CONSTANT_DECL:
                referenced = referenced.semantic_parent
            if referenced.kind == CursorKind.VAR_DECL and referenced.semantic_parent.kind in ANY_FUNCTION:
                continue
            found.append(self._definition(referenced.get_definition() or referenced))
            if found[-1] is None and referenced.kind in ANY_FUNCTION:
                outside.append(qualified_name(referenced))
        return [each for each in dict.fromkeys(found) if each], list(dict.fromkeys(outside))

    def may_refer(self, function: Definition, file: str, line: int, column: int) -> bool:
        """False where the name there is another function's, or lies in code that the build leaves out."""
        if file not in self.files:
            return True
        location = SourceLocation.from_position(self._parsed, self._parsed.get_file(self.files[file]), line, column)
        cursor = Cursor.from_location(self._parsed, location)
        if cursor is None or cursor.kind.is_invalid():
            return False
        referenced = cursor.referenced
        if referenced is None or referenced.kind not in ANY_FUNCTION or not _is_callable(self._cursors[function]):
            return not cursor.kind.is_statement()
        return bool(referenced.get_usr() == self._cursors[function].get_usr() or referenced.is_virtual_method())

    def _collect(self, scope: Cursor) -> None:
        for cursor in scope.get_children():
            if not (file := self._file_of(cursor)):
                continue
            kind = cursor.kind
            if kind == CursorKind.MACRO_INSTANTIATION:
                self._expansions[file].append(cursor)
            elif kind == CursorKind.MACRO_DEFINITION:
                self._macros[cursor.spelling] = cursor
            elif kind in SCOPES and self.types.cpp:
                self._collect(cursor)
            elif kind in ANY_FUNCTION or kind == CursorKind.VAR_DECL:
                self._declared.append(cursor)

    def _macros_in(self, definition: Definition) -> Iterator[Cursor]:
        if definition.kind == "macro":
            names = (word for word in definition.code.translate(_WORDS_ONLY).split() if word != definition.name)
            yield from (self._macros[name] for name in names if name in self._macros)
            return
        expansions = self._expansions[definition.file]
        expansions.sort(key=_line)
        start = bisect.bisect_left(expansions, definition.line, key=_line)
        end = bisect.bisect_right(expansions, definition.end_line, key=_line)
        yield from (macro for each in expansions[start:end] if (macro := each.referenced) is not None)

    def _definition(self, cursor: Cursor) -> Definition | None:
        kind, file = _kind_of(cursor), self._file_of(cursor)
        if kind is None or file is None:
            return None
        text = "#define " * (kind == "macro") + self._text(cursor)
        name = cursor.spelling if kind == "macro" else qualified_name(cursor)
        name = "(unnamed)" if "(unnamed " in name or "(anonymous " in name else name
        found = Definition(name, kind, file, cursor.extent.start.line, text)
        self._cursors.setdefault(found, cursor)
        return found

    def _text(self, cursor: Cursor) -> str:
        file, extent = self._file_of(cursor), cursor.extent
        return self._content(file)[extent.start.offset : extent.end.offset] if file else ""

    def _file_of(self, cursor: Cursor) -> str | None:
        return self._relative(file.name) if (file := cursor.location.file) else None

    def _within_tree(self, name: str) -> str | None:
        path = Path(os.path.realpath(self._root / name))
        return str(path.relative_to(self._tree)) if path.is_relative_to(self._tree) else None


_WORDS_ONLY = {code: " " for code in range(256) if not (chr(code).isalnum() or chr(code) == "_")}


def _line(cursor: Cursor) -> int:
    return int(cursor.location.line)


def _kind_of(cursor: Cursor) -> DefinitionKind | None:
    if cursor.kind == CursorKind.MACRO_DEFINITION:
        return "macro"
    if cursor.kind in TYPES:
        return "type" if cursor.is_definition() else None
    if cursor.kind == CursorKind.VAR_DECL:
        return "variable" if cursor.is_definition() or cursor.linkage == LinkageKind.INTERNAL else "prototype"
    return ("function" if cursor.is_definition() else "prototype") if cursor.kind in ANY_FUNCTION else None


def _is_callable(cursor: Cursor) -> bool:
    scope = cursor.semantic_parent
    while scope is not None and scope.kind not in TEMPLATES:
        scope = scope.semantic_parent
    return cursor.kind in FUNCTIONS and scope is None
