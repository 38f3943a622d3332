"""The functions, classes and constants that a set of headers declares."""

import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from clang.cindex import AvailabilityKind, Cursor, CursorKind, StorageClass, TranslationUnit, TypeKind

from stage_runner.contracts.api import Api, CType, Function, Header, Variable
from stage_runner.contracts.library import Language
from stage_runner.knowledge.libclang.parsing import entry_headers, first_broken_header, parse_headers
from stage_runner.knowledge.libclang.types import TypeReader, is_public, kind_of, qualified_name

CLASSES = {CursorKind.CLASS_DECL, CursorKind.STRUCT_DECL}
FUNCTIONS = {CursorKind.FUNCTION_DECL, CursorKind.CXX_METHOD, CursorKind.CONSTRUCTOR}
PRIVATE_NAMESPACE = re.compile(r"^(|std|detail|details|impl|internal|priv|private_|_.*)$")
MAX_DOC_LENGTH = 1500


@dataclass
class Declarations:
    api: Api = field(default_factory=Api)
    inline: set[str] = field(default_factory=set)  # symbols that the headers themselves define
    macros: dict[str, str] = field(default_factory=dict)  # name to the rest of the definition


def read_declarations(
    headers: dict[str, Path], language: Language, flags: list[str], root: Path, library: Path
) -> Declarations:
    """Read the headers that compile together, and leave out the others. Only files in `library` count."""
    includes = list(headers)
    while includes:
        unit = parse_headers(includes, language, flags)
        if broken := first_broken_header(unit, includes, root):
            includes.remove(broken)
            continue
        entries = {
            path: entry for path, entry in entry_headers(unit, includes, root).items() if path.is_relative_to(library)
        }
        found = _Reader(unit, entries, language, root).read()
        found.api.headers = [
            Header(include=include, path=str(headers[include].relative_to(root)), language=language)
            for include in includes
        ]
        return found
    return Declarations()


class _Reader:
    def __init__(self, unit: TranslationUnit, entries: dict[Path, str], language: Language, root: Path) -> None:
        self.unit = unit
        self.types = TypeReader(language == "c++", self._text)
        self.found = Declarations()
        self.seen: set[str] = set()
        self.entry_of = cache(lambda name: entries.get((root / name).resolve()))
        self.content_of = cache(lambda name: (root / name).read_bytes())

    def read(self) -> Declarations:
        self._visit(self.unit.cursor)
        self.found.api.records, self.found.api.enums = self.types.records, self.types.enums
        return self.found

    def _visit(self, scope: Cursor) -> None:
        for cursor in scope.get_children():
            file = cursor.location.file
            if not file or not (header := self.entry_of(file.name)) or not is_public(cursor):
                continue
            if cursor.kind in FUNCTIONS:
                # A member's definition outside its class repeats a declaration, perhaps a private one.
                if cursor.kind == CursorKind.FUNCTION_DECL or scope.kind in CLASSES:
                    self._add_function(cursor, header)
            elif cursor.kind == CursorKind.MACRO_DEFINITION:
                self.found.macros[cursor.spelling] = self._text(cursor).removeprefix(cursor.spelling)
            elif cursor.kind == CursorKind.VAR_DECL and cursor.type.is_const_qualified():
                self.found.macros[cursor.spelling] = " " + self._text(cursor).partition("=")[2]
            elif cursor.kind == CursorKind.ENUM_DECL:
                for member in cursor.get_children():
                    if member.kind == CursorKind.ENUM_CONSTANT_DECL:
                        self.found.api.integers[member.spelling] = member.enum_value
            elif (
                cursor.kind == CursorKind.LINKAGE_SPEC
                or (cursor.kind == CursorKind.NAMESPACE and not PRIVATE_NAMESPACE.match(cursor.spelling))
                or (cursor.kind in CLASSES and self.types.cpp and cursor.is_definition())
            ):
                self._visit(cursor)
                if cursor.kind in CLASSES:
                    self._add_implicit_constructor(cursor, header)

    def _text(self, cursor: Cursor, beyond: int = 0) -> str:
        start, end = cursor.extent.start, cursor.extent.end
        content: bytes = self.content_of(start.file.name) if start.file else b""
        return content[start.offset : end.offset + beyond].decode("latin-1")

    def _add_function(self, cursor: Cursor, header: str) -> None:
        symbol = cursor.mangled_name
        # Bodies are skipped, so only the text after the declaration tells that there is one.
        after = self._text(cursor, beyond=200)[len(self._text(cursor)) :]
        if re.match(r"(\s|//.*|/\*.*?\*/)*[{:]", after) or cursor.is_default_method():
            self.found.inline.add(symbol)
        unusable = cursor.availability == AvailabilityKind.NOT_AVAILABLE or cursor.is_move_constructor()
        if symbol in self.seen or unusable or re.match(r"operator(?!\[\]|\(\)|[=!<>]=$|[<>]$)\W", cursor.spelling):
            return
        self.seen.add(symbol)
        function = read_function(cursor, self.types, header)
        if cursor.availability == AvailabilityKind.DEPRECATED:
            function.deprecated = " ".join(re.findall(r'"([^"]*)"', self._text(cursor)))
        self.found.api.functions.append(function)

    def _add_implicit_constructor(self, cursor: Cursor, header: str) -> None:
        members = {child.kind for child in cursor.get_children()}
        if CursorKind.CONSTRUCTOR not in members and CursorKind.CXX_METHOD in members:
            name = f"{qualified_name(cursor)}::{cursor.spelling}"
            result = _pointer_to(self.types, cursor, const=False)
            self.found.inline.add(name)
            self.found.api.functions.append(
                Function(name=name, symbol=name, header=header, result=result, params=[], kind="constructor")
            )


def read_function(cursor: Cursor, types: TypeReader, header: str) -> Function:
    function = Function(
        name=qualified_name(cursor),
        symbol=cursor.mangled_name,
        header=header,
        result=types.read(cursor.result_type),
        params=[types.read_param(param, position) for position, param in enumerate(cursor.get_arguments())],
        variadic=kind_of(cursor.type) == TypeKind.FUNCTIONPROTO and cursor.type.is_function_variadic(),
        doc=_comment(cursor),
    )
    if cursor.kind == CursorKind.CONSTRUCTOR:
        function.kind, function.result = "constructor", _pointer_to(types, cursor.semantic_parent, const=False)
    elif cursor.kind == CursorKind.CXX_METHOD and cursor.storage_class != StorageClass.STATIC:
        receiver = _pointer_to(types, cursor.semantic_parent, cursor.is_const_method())
        function.kind, function.params = "method", [Variable(name="self", type=receiver), *function.params]
    return function


def _pointer_to(types: TypeReader, record: Cursor, const: bool) -> CType:
    target = types.read(record.type).model_copy(update={"const": const})
    return CType(kind="pointer", spelling=f"{'const ' if const else ''}{target.spelling} *", target=target)


def _comment(cursor: Cursor) -> str:
    try:
        raw = cursor.raw_comment or ""
    except UnicodeDecodeError:  # the bindings insist on UTF-8
        return ""
    return " ".join(re.sub(r"(?m)^\s*(/\*+!?|//+!?|\*+/?)|\*+/\s*$", "", raw).split())[:MAX_DOC_LENGTH]
