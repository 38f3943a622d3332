"""What each parameter is for."""

import re
from dataclasses import dataclass
from typing import Literal

from stage_runner.contracts.api import Api, CType, Function, Variable
from stage_runner.synthesis import words
from stage_runner.synthesis.lengths import (
    SOURCE,
    count_beside,
    counts_something_else,
    is_bytes,
    length_of,
)
from stage_runner.synthesis.objects import ObjectType, ObjectTypes, key_behind, key_of
from stage_runner.synthesis.words import shared_words, words_of

Role = Literal[
    "object", "object_address", "object_out", "storage_out",
    "data", "key", "text", "word", "words", "length", "end",
    "buffer", "memory_out", "scalar_out", "array_out", "message_out", "unsized",
    "number", "constant", "null", "callback", "struct", "struct_out",
    "stream_in", "stream_out", "path_in", "path_out", "descriptor_in", "descriptor_out",
    "cpp_text", "cpp_word", "cpp_stream_in", "cpp_stream_out",
]  # fmt: skip
# These carry the payload into the library.
FEEDS: set[Role] = {"data", "text", "stream_in", "path_in", "descriptor_in", "cpp_text", "cpp_stream_in"}
TERMINATED = re.compile(r"(?i)\b(must|should|needs? to|has to) (also )?be (a )?(null?|zero|0|\S*\\0\S*)[- ]terminated")
CPP_BYTES = ("std::basic_string<char>", "std::basic_string_view<char>", "std::vector<unsigned char>")


class UnknownRoleError(Exception):
    pass


@dataclass
class Argument:
    position: int
    param: Variable
    role: Role
    evidence: str
    object_type: ObjectType | None = None
    partner: int | None = None  # a buffer's length, and the other way round
    constant: str = ""


def assign_roles(function: Function, api: Api, types: ObjectTypes) -> list[Argument]:
    """Arguments stop short of the parameters where the rest have default values and no role."""
    return _Assigner(function, api, types).assign()


def version_constant(api: Api, ctype: CType, hint: str) -> str | None:
    table = api.strings if ctype.kind == "pointer" else api.integers
    names = [name for name in table if name in words.VERSION and not {"major", "minor"} & set(words_of(name))]
    return max(names, key=lambda name: (shared_words(name, hint), -len(name)), default=None)


def _turn(ctype: CType) -> int:
    if is_bytes(ctype.target) and ctype.target:
        return 0 if ctype.target.const else 1
    return 4 if ctype.is_number else 2 if ctype.target and ctype.target.const else 3


class _Assigner:
    def __init__(self, function: Function, api: Api, types: ObjectTypes) -> None:
        self.function, self.api, self.types = function, api, types
        self.name = function.short_name
        self.params = function.params
        self.found: dict[int, Argument] = {}
        self.has_object = any(types.of(param.type) for param in self.params)
        self.writes = self.name in words.WRITES and self.name not in words.DECODES
        self.writes |= self.name in words.SURELY_WRITES and self.name not in words.SURELY_READS

    def assign(self) -> list[Argument]:
        # Pointers go first, as they claim their lengths, and inputs before outputs.
        count = len(self.params)
        for position in sorted(range(count), key=lambda at: _turn(self.params[at].type)):
            if position in self.found or position >= count:
                continue
            param = self.params[position]
            try:
                self._assign(position, param)
            except UnknownRoleError:
                if param.default:
                    count = position
                elif param.null_checked or param.examples[:1] == [None]:
                    self._set(position, "null", "of no known role, and may be null", constant="NULL")
                else:
                    raise UnknownRoleError(
                        f"no safe value is known for `{param.name}` ({param.type.spelling})"
                    ) from None
        return [self.found[position] for position in range(count)]

    def _set(
        self, position: int, role: Role, evidence: str, kind: ObjectType | None = None, constant: str = ""
    ) -> Argument:
        self.found[position] = Argument(position, self.params[position], role, evidence, kind, constant=constant)
        return self.found[position]

    def _pair(self, position: int, role: Role, length: int) -> None:
        self._set(position, role, f"sized by `{self.params[length].name}`").partner = length
        self._set(length, "length", f"of `{self.params[position].name}`").partner = position

    def _assign(self, position: int, param: Variable) -> None:
        ctype = param.type
        record = ctype if ctype.kind == "record" else ctype.points_to("record")
        if param.constant:
            self._set(position, "constant", "the library's wrapper macro passes it", constant=param.constant)
        elif self._ends_a_range(position):
            self._set(position, "end", f"of `{self.params[position - 1].name}`").partner = position - 1
        elif kind := self.types.of(ctype, param.name):
            self._assign_object(position, param, kind.variant_for(self.function))
        elif kind := self.types.by_key.get(key_behind(ctype) or ""):
            is_constant = bool(ctype.target and ctype.target.target and ctype.target.target.const)
            is_array = is_constant and count_beside(self.params, position, self.found) is not None
            if kind.storage or ctype.reference or is_array:
                raise UnknownRoleError
            role: Role = "object_address" if self.types.looks_like_destructor(self.function) else "object_out"
            if role == "object_out" and self.name in words.FREES:
                raise UnknownRoleError  # it takes a live handle, and makes none
            if role == "object_address" and any(each.role == role for each in self.found.values()):
                self._set(position, "constant", "a second object to destroy, which is optional", constant="NULL")
                return
            self._set(position, role, "the address of a handle", kind.variant_for(self.function))
        elif ctype.is_number:
            self._assign_number(position, param)
        elif record:
            self._assign_record(position, param, record)
        elif ctype.points_to("function"):
            self._set(position, "callback", "a function pointer")
        elif ctype.kind != "pointer" or not ctype.target:
            raise UnknownRoleError
        elif is_bytes(ctype.target) and not ctype.reference:
            self._assign_bytes(position, param, ctype.target)
        elif ctype.target.is_number:
            self._assign_numbers(position, param, ctype.target)
        else:
            self._assign_indirect(position, param, ctype.target)

    def _assign_object(self, position: int, param: Variable, kind: ObjectType) -> None:
        if kind.is_class and param.type.kind == "record" and not self.api.records[kind.key].copyable:
            raise UnknownRoleError
        if kind.storage and param.type.target and not param.type.target.const:
            others = [at for at, other in enumerate(self.params) if at != position and self.types.of(other.type)]
            same = [at for at in others if key_of(self.params[at].type) == key_of(param.type)]
            reuses = kind.destructor and {"reset", "open"} & set(words_of(self.name))
            fresh = self.name in words.INITIALISES and not reuses
            fresh |= not kind.has_initialiser and self.name in words.SURELY_READS
            receives = position > 0 and bool(others) and not same and not self.writes and self.name not in words.SETS
            if (position == 0 and (fresh or (same and self.name in words.COPIES))) or receives:
                self._set(position, "storage_out", "memory that the call initialises", kind)
                return
        self._set(position, "object", "a handle", kind)

    def _assign_number(self, position: int, param: Variable) -> None:
        first_number = not any(argument.param.type.is_number for argument in self.found.values())
        if param.type.kind != "int":
            self._set(position, "number", "its type")
        elif (
            param.name in words.DESCRIPTOR
            or words_of(param.name)[-2:] == ("file", "handle")
            or (self.name.endswith("fd") and first_number)
        ):
            self._set(position, "descriptor_out" if self.writes else "descriptor_in", "its name")
        elif param.name.lower() in ("ver", "version") and (macro := version_constant(self.api, param.type, self.name)):
            self._set(position, "constant", "a version", constant=macro)
        else:
            self._set(position, "number", "its type")

    def _assign_record(self, position: int, param: Variable, record: CType) -> None:
        known = self.api.records[record.name]
        if record.name == "_IO_FILE":
            out = self.writes or param.name in words.OUTPUT
            self._set(position, "stream_out" if out else "stream_in", "a stream")
        elif record.name in CPP_BYTES:
            if param.name in words.PATH and self.function.opens_files:
                raise UnknownRoleError
            self._set(position, "cpp_text" if self._is_main_text(param) else "cpp_word", "a string")
        elif re.fullmatch(r"std::basic_[io]stream<(char|wchar_t)>", record.name):
            self._set(position, "cpp_stream_in" if "istream" in record.name else "cpp_stream_out", "a stream")
        elif not known.size or known.is_class or not key_of(record):
            raise UnknownRoleError
        elif (count := count_beside(self.params, position, self.found)) is not None and param.type.kind == "pointer":
            self._pair(position, "struct", count)
        elif (
            record.const
            or param.type.kind == "record"
            or self.name in words.SETS
            or self.name in words.INITIALISES
            or (self.name in words.CREATES and (self.name not in words.DECODES))
        ):
            self._set(position, "struct", "plain data")
        else:
            self._set(position, "struct_out", "plain data that the call may fill")

    def _assign_bytes(self, position: int, param: Variable, target: CType) -> None:
        if target.kind == "void" and param.name in words.STATE:
            raise UnknownRoleError
        if target.kind == "void" and self._follows_callback(position) and param.name not in SOURCE:
            self._set(position, "constant", "what the callback beside it is given", constant="NULL")
        elif self._is_path(param, target):
            self._set(position, "path_out" if self.writes else "path_in", "the function opens files")
        elif param.name in words.VERSION and (macro := version_constant(self.api, param.type, self.name)):
            self._set(position, "constant", "a version", constant=macro)
        elif (length := length_of(self.params, position, self.found)) is not None:
            if not target.const and (self.params[length].name in words.CAPACITY or not self._is_mutable_input(param)):
                self._pair(position, "buffer", length)
            elif self._may_need_terminator(position, target, length):
                self._pair(position, "word" if self._is_short(param, target) else "text", length)
            else:
                self._pair(position, "key" if self._is_short(param, target) else "data", length)
        elif self._ends_a_range(position + 1):
            self._set(position, "data", "the start of a range")
        elif target.kind == "void":
            if param.name in words.USER_DATA or (param.examples[:1] == [None] and not param.null_checked):
                is_opaque = param.name in words.OPAQUE or any(each.type.points_to("function") for each in self.params)
                self._set(position, "constant" if is_opaque else "null", "the caller's own pointer", constant="NULL")
            elif self.function.kind == "constructor" or param.name in words.PATH:
                raise UnknownRoleError
            else:
                self._set(position, "unsized", "memory of no stated size")
        elif target.name == "char" and not target.const and param.name in words.ERROR_TEXT:
            self._set(position, "message_out", "room for an error message")
        elif self._is_string(param, target):
            self._set(position, "text" if self._is_main_text(param) else "word", "a string with no length")
        else:
            self._set(position, "unsized", "memory of no stated size")

    def _assign_numbers(self, position: int, param: Variable, target: CType) -> None:
        count = None if param.type.reference else count_beside(self.params, position, self.found)
        is_fed = any(argument.role in FEEDS for argument in self.found.values())
        if count is None and target.const and not (param.type.reference or is_fed):
            count = length_of(self.params, position, self.found)
        elif count is None and not param.type.reference and param.name not in words.SIZE:
            following = length_of(self.params, position, self.found) == position + 1
            count = position + 1 if following and self.params[position + 1].type.kind == "int" else None
        if count is not None and target.kind in ("int", "float"):
            self._pair(position, "data" if target.const else "buffer", count)
        elif target.name == "wchar_t":
            raise UnknownRoleError
        elif target.const and not param.type.reference:
            self._set(position, "unsized", "an array of no stated size")
        elif self.name in words.SETS and not param.type.reference:
            self._set(position, "array_out", "a number that the object may go on to update")
        elif param.type.reference or any(param.name in names for names in (words.SIZE, words.REPORT, words.DIMENSION)):
            self._set(position, "scalar_out", "a pointer to a number")
        elif data := next((each for each in self.found.values() if each.role == "data"), None):
            self._set(position, "array_out", f"perhaps as long as `{data.param.name}`").partner = data.position
        else:
            self._set(position, "scalar_out", "a pointer to a number")

    def _assign_indirect(self, position: int, param: Variable, target: CType) -> None:
        if target.kind != "pointer" or not target.target:
            raise UnknownRoleError
        count = count_beside(self.params, position, self.found)
        if count is not None and target.target.name == "char":
            self._pair(position, "words", count)
        elif target.const or param.type.reference or self.name in words.SETS or param.name in ("rows", "row", "image"):
            raise UnknownRoleError
        elif is_bytes(target.target) and not target.target.const:
            self._set(position, "memory_out", "a pointer to a pointer")
        else:
            self._set(position, "scalar_out", "a pointer to a pointer")

    def _ends_a_range(self, position: int) -> bool:
        if not 0 < position < len(self.params):
            return False
        start, end = self.params[position - 1 : position + 1]
        alike = start.type == end.type and end.type.kind == "pointer" and not end.type.reference
        return alike and words_of(end.name)[-1:] in (("end",), ("last",))

    def _may_need_terminator(self, position: int, target: CType, length: int) -> bool:
        """The documentation says so, or the length may be of something else: a buffer between, or what it counts."""
        is_far = any(is_bytes(each.type.target) for each in self.params[position + 1 : length])
        name = self.params[position].name
        is_doubtful = is_far or counts_something_else(self.params[length].name, name)
        is_doubtful &= target.const and name not in SOURCE
        is_needed = is_doubtful or TERMINATED.search(self.function.doc) is not None
        return is_needed and target.name == "char" and self.params[length].type.kind == "int"

    def _is_path(self, param: Variable, target: CType) -> bool:
        taken = any(argument.role in ("path_in", "path_out") for argument in self.found.values())
        named = param.name in words.PATH or (self.name in words.PATH and not taken)
        return self.function.opens_files and target.name == "char" and named

    def _is_string(self, param: Variable, target: CType) -> bool:
        if self.name in words.BINARY and param.name in SOURCE:
            return False
        if not target.const:
            # After other input, it is where the converted text goes.
            earlier = (each.type.points_to("int") for each in self.params[: self.params.index(param)])
            is_output = param.name in words.OUTPUT or any(each and each.const and each.size > 1 for each in earlier)
            is_output |= any(argument.role in FEEDS for argument in self.found.values())
            return param.name in words.TEXT and target.name == "char" and not is_output
        return (
            target.name == "char"
            or any("char" in alias.lower() for alias in target.aliases)
            or (param.name in words.TEXT and param.name not in words.RAW)
        )

    def _is_short(self, param: Variable, target: CType) -> bool:
        is_fed = self.name in words.DECODES or self.name in words.ENCODES or "dict" in param.name.lower()
        is_fed |= param.name in words.DOCUMENT or (self.has_object and self.name in words.SUPPLIES)
        return param.name in words.KEY or (not is_fed and (self.name in words.SETS or self.name in words.CREATES))

    def _is_main_text(self, param: Variable) -> bool:
        if any(argument.role in FEEDS for argument in self.found.values()) or param.examples[:1] == [None]:
            return False
        if param.name in words.KEY or param.name.lower() in ("mode", "encoding", "fmt", "format"):
            return False
        if self.function.kind == "constructor":
            return param.name in words.TEXT
        if self.name in words.SETS and words_of(self.name)[-1] in words.PROGRAMS:
            return True  # for a later call to evaluate
        makes_value = self.name in words.CREATES or self.types.of(self.function.result) is not None
        return self.name in words.DECODES or not (self.has_object or makes_value)

    def _is_mutable_input(self, param: Variable) -> bool:
        """In doubt it is: a copy of the input also serves as room for output."""
        has_input = any(argument.role in (*FEEDS, "key") for argument in self.found.values())
        if param.name in words.OUTPUT or (has_input and param.name not in SOURCE):
            return False
        if param.name in words.DOCUMENT:
            return True
        reads_out = self.has_object and (self.name in words.GETS or any("read" in word for word in words_of(self.name)))
        is_fed_by_writing = "to" not in words_of(self.name) and any("write" in word for word in words_of(self.name))
        renders = self.name in words.WRITES and not is_fed_by_writing and self.name not in words.SURELY_READS
        return not (has_input or reads_out or renders or (self.name in words.ENCODES and not self.has_object))

    def _follows_callback(self, position: int) -> bool:
        return any(param.type.points_to("function") for param in self.params[max(position - 1, 0) : position + 2])
