"""libclang's types as plain data, and the records and enums that they mention."""

import re
from collections.abc import Callable

from clang.cindex import AccessSpecifier, Cursor, CursorKind, Type, TypeKind

from stage_runner.contracts.api import CType, Record, Variable

SIGNED = {TypeKind.CHAR_S, TypeKind.SCHAR, TypeKind.SHORT, TypeKind.INT, TypeKind.LONG, TypeKind.LONGLONG}
UNSIGNED = {TypeKind.CHAR_U, TypeKind.UCHAR, TypeKind.USHORT, TypeKind.UINT, TypeKind.ULONG, TypeKind.ULONGLONG}
CHARACTERS = {TypeKind.WCHAR, TypeKind.CHAR16, TypeKind.CHAR32}
ARRAYS = {TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY, TypeKind.VARIABLEARRAY}
MEMBER_FUNCTIONS = {CursorKind.CXX_METHOD, CursorKind.CONSTRUCTOR, CursorKind.DESTRUCTOR}
TRAILING_QUALIFIERS = re.compile(r"(?<=\*)(\s*\b(const|volatile|restrict|__restrict|_Nonnull|_Nullable)\b)+$")


def kind_of(clang_type: Type) -> TypeKind:
    try:
        return clang_type.kind
    except ValueError:  # the bindings do not know every kind, such as _Float16
        return TypeKind.UNEXPOSED


def is_public(cursor: Cursor) -> bool:
    return cursor.access_specifier not in (AccessSpecifier.PRIVATE, AccessSpecifier.PROTECTED)


class TypeReader:
    def __init__(self, cpp: bool, text_of: Callable[[Cursor], str]) -> None:
        self.cpp, self.text_of = cpp, text_of
        self.records: dict[str, Record] = {}
        self.enums: dict[str, dict[str, int]] = {}
        self._known: dict[tuple[str, str], CType] = {}

    def read(self, clang_type: Type, declaration: Cursor | None = None) -> CType:
        """`declaration` names the parameters, where the type is a function pointer written in place."""
        canonical = clang_type.get_canonical()
        key = (clang_type.spelling, canonical.spelling)
        if key not in self._known or "(" in key[0]:
            self._known[key] = self._describe(clang_type, canonical, declaration)
        return self._known[key]

    def read_param(self, cursor: Cursor, position: int) -> Variable:
        described = self.read(cursor.type, cursor)
        if described.kind == "array" and described.target:
            element = described.target.model_copy(update={"const": described.const or described.target.const})
            spelling = f"{'const ' if element.const else ''}{element.spelling} *"
            described = CType(kind="pointer", spelling=spelling, target=element, aliases=described.aliases)
        elif described.kind == "function":
            described = CType(kind="pointer", spelling=f"{described.spelling} *", target=described)
        default = self.text_of(cursor).partition("=")[2].strip() if self.cpp else ""
        return Variable(name=cursor.spelling or f"arg{position}", type=described, default=default)

    def _describe(self, written: Type, canonical: Type, declaration: Cursor | None) -> CType:
        aliases, bare = [], written
        while kind_of(bare) in (TypeKind.ELABORATED, TypeKind.TYPEDEF):
            if kind_of(bare) == TypeKind.ELABORATED:
                bare = bare.get_named_type()
            else:
                declaration = bare.get_declaration()
                aliases.append(declaration.spelling)
                bare = declaration.underlying_typedef_type
        kind = kind_of(canonical)
        if kind_of(bare) != kind:
            bare = canonical
        # In C++ only the canonical spelling is sure to be qualified.
        spelling = _unqualified((canonical if self.cpp and not _is_global_alias(written) else written).spelling)
        described = CType(kind="other", spelling=spelling, const=canonical.is_const_qualified(), aliases=aliases)

        if kind == TypeKind.VOID:
            described.kind = "void"
        elif kind == TypeKind.BOOL:
            described.kind, described.size = "bool", 1
        elif kind in SIGNED | UNSIGNED | CHARACTERS:
            described.kind, described.size, described.signed = "int", canonical.get_size(), kind in SIGNED
            described.name = _unqualified(canonical.spelling)
        elif kind in (TypeKind.FLOAT, TypeKind.DOUBLE):
            described.kind, described.size = "float", canonical.get_size()
        elif kind == TypeKind.ENUM:
            described.kind, described.size, described.name = "enum", 4, self._note_enum(canonical)
        elif kind in (TypeKind.POINTER, TypeKind.LVALUEREFERENCE):
            described.kind, described.reference = "pointer", kind == TypeKind.LVALUEREFERENCE
            described.target = self.read(bare.get_pointee(), declaration)
        elif kind in ARRAYS:
            described.kind, described.size = "array", max(canonical.get_array_size(), 0)
            described.target = self.read(bare.get_array_element_type())
        elif kind == TypeKind.RECORD:
            described.kind, described.name = "record", self.note_record(canonical)
        elif kind == TypeKind.FUNCTIONPROTO and not canonical.is_function_variadic():
            described.kind, described.target = "function", self.read(bare.get_result())
            described.params = self._callback_params(bare, declaration)
        return described

    def _callback_params(self, function: Type, declaration: Cursor | None) -> list[Variable]:
        types = list(function.argument_types())
        named = [c for c in declaration.get_children() if c.kind == CursorKind.PARM_DECL] if declaration else []
        if len(named) == len(types):
            return [self.read_param(cursor, position) for position, cursor in enumerate(named)]
        return [Variable(name=f"arg{position}", type=self.read(each)) for position, each in enumerate(types)]

    def _note_enum(self, canonical: Type) -> str:
        cursor = canonical.get_declaration()
        name = _record_name(canonical)
        if name not in self.enums:
            scope = qualified_name(cursor if cursor.is_scoped_enum() else cursor.semantic_parent) if self.cpp else ""
            members = [child for child in cursor.get_children() if child.kind == CursorKind.ENUM_CONSTANT_DECL]
            self.enums[name] = {
                f"{scope}::{member.spelling}".removeprefix("::"): member.enum_value for member in members
            }
        return name

    def note_record(self, canonical: Type) -> str:
        name = _record_name(canonical)
        if name in self.records:
            return name
        record = self.records[name] = Record(spelling=_unqualified(canonical.spelling))
        cursor = canonical.get_declaration().get_definition()
        if cursor is None or name.startswith("std::"):
            return name
        record.size, record.is_union = max(canonical.get_size(), 0), cursor.kind == CursorKind.UNION_DECL
        record.abstract, record.is_class = cursor.is_abstract_record(), self.cpp and not canonical.is_pod()
        for child in cursor.get_children():
            if child.kind == CursorKind.FIELD_DECL and is_public(child):
                record.fields.append(Variable(name=child.spelling, type=self.read(child.type, child)))
            elif child.kind == CursorKind.CXX_BASE_SPECIFIER and is_public(child):
                record.bases.append(self.note_record(child.type.get_canonical()))
            elif child.kind == CursorKind.FIELD_DECL or child.kind in MEMBER_FUNCTIONS:
                record.is_class = True
                usable = is_public(child) and not child.is_deleted_method()
                if child.kind == CursorKind.DESTRUCTOR:
                    record.destructible = usable
                elif child.is_copy_constructor():
                    record.copyable = usable
        return name


def qualified_name(cursor: Cursor) -> str:
    parts = []
    while cursor is not None and cursor.kind != CursorKind.TRANSLATION_UNIT:
        if cursor.kind != CursorKind.LINKAGE_SPEC and cursor.spelling:
            parts.append(cursor.spelling)
        cursor = cursor.semantic_parent
    return "::".join(reversed(parts))


def _is_global_alias(written: Type) -> bool:
    declaration = written.get_declaration()
    return declaration.kind == CursorKind.TYPEDEF_DECL and "::" not in qualified_name(declaration)


def _record_name(canonical: Type) -> str:
    return re.sub(r"^(struct|union|enum) ", "", _unqualified(canonical.spelling))


def _unqualified(spelling: str) -> str:
    spelling = TRAILING_QUALIFIERS.sub("", spelling.replace("(anonymous namespace)::", ""))
    if spelling.endswith(("*", "&", ")", "]")):
        return spelling
    return re.sub(r"^((const|volatile|restrict|__restrict) )+", "", spelling)
