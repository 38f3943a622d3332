"""The C that prepares a call's arguments."""

from dataclasses import dataclass

from stage_runner.contracts.api import CType, Variable
from stage_runner.knowledge.call_sites import OUTPUT
from stage_runner.synthesis import words
from stage_runner.synthesis.callbacks import Callback, declare, write_callback
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.fields import LARGEST_CAPACITY, SMALL, USUAL_CAPACITY, Field, Fields
from stage_runner.synthesis.lengths import is_bytes, is_character
from stage_runner.synthesis.roles import Argument, UnknownRoleError, version_constant

RESERVED = {"result", "size_t", "new", "delete", "class", "this", "free", "strlen", "fuzz", "stdin", "stdout", "errno"}
MAX_ELEMENTS = 300
MAX_NESTING = 2
MAX_KNOBBED_MEMBERS = 12
WORTH_KNOBS = 100


@dataclass
class Pick:
    """An object argument. What the call asks of it is decided later, from its effects."""

    argument: Argument
    variable: str
    field: Field
    index: int


class ArgumentWriter:
    def __init__(self, call: Call, fields: Fields) -> None:
        self.call, self.fields, self.api = call, fields, fields.api
        self.lines: list[str] = []
        self.setup: list[str] = []  # what changes objects, and so waits until the call is sure to be made
        self.picks: list[Pick] = []
        self.callbacks: list[Callback] = []
        self.variables = {each.position: self._variable(each.param.name) for each in call.arguments}
        lengths_last = sorted(call.arguments, key=lambda argument: argument.role in ("length", "array_out"))
        written = {argument.position: self._write(argument) for argument in lengths_last}
        self.passed = [written[position] for position in sorted(written)]
        self.passed += ["fuzz_zeroed(16)" if text == OUTPUT else text for text in call.trailing]
        for pick in self.picks:
            self._write_knobs(pick)
        if call.stream:
            self._write_stream(self.variables[call.stream.position])
        if any(callback.purpose == "answer" or "fuzz_answer;" in callback.definition for callback in self.callbacks):
            usual = int(any(callback.purpose == "read" or self.call.name in words.SETS for callback in self.callbacks))
            self.lines.append(f"fuzz_answer = (int){self.fields.between('answer', 'answer', -1, 1, usual)};")

    def _variable(self, name: str) -> str:
        name = name.strip("_") or "argument"
        taken = name in RESERVED or name == self.call.name or name in self.api.records or name in self.api.integers
        return f"{name}_" if taken or not name[0].isalpha() else name

    def _write(self, argument: Argument) -> str:
        """Add the lines that prepare it, and return what is passed."""
        param, ctype, name = argument.param, argument.param.type, self.variables[argument.position]
        kind, fields = argument.object_type, self.fields
        by_value = ctype.reference or ctype.kind == "record"
        match argument.role:
            case "constant" | "null":
                return (
                    argument.constant
                    if "::" not in self.call.function.name
                    else f"({ctype.spelling}){argument.constant}"
                )
            case "object" | "object_address":
                plain = not by_value and argument.role == "object" and argument is not self.call.stream
                nullable = plain and fields.may_be_null(param.name, param)
                field = fields.add(param.name, "object", "fuzz_object", nullable=nullable)
                self.picks.append(Pick(argument, name, field, len(fields.all) - 1))
                return f"*{name}" if by_value else f"&{name}" if argument.role == "object_address" else name
            case "storage_out":
                assert kind
                self.lines.append(f"{declare(kind.pointer, name)} = ({kind.pointer})fuzz_zeroed(sizeof *{name});")
                self._write_version(f"{name}->", ctype.target)
                return name
            case "object_out" | "memory_out" | "scalar_out":
                assert ctype.target
                self.lines.append(f"{declare(ctype.target, name)} = ({ctype.target.spelling})0;")
                return name if ctype.reference else f"&{name}"
            case "number":
                self.lines.append(f"{declare(ctype, name)} = {fields.number(param.name, param, name)};")
            case "text" | "word":
                draw = (
                    fields.word(param.name, param) if argument.role == "word" else fields.data(param.name, param, True)
                )
                cast = "" if ctype.target and ctype.target.name == "char" else f"({ctype.spelling})"
                self.lines.append(f"{declare(ctype, name)} = {cast}{draw};")
            case "data" | "key" | "buffer":
                self.lines.append(f"fuzz_bytes {name} = {self._bytes(argument)};")
                return f"({ctype.spelling}){name}.data"
            case "array_out":
                count = "16" if argument.partner is None else f"({self.variables[argument.partner]}.size + 16)"
                size = f"{count} * sizeof *{name}"
                self.lines.append(f"{declare(ctype, name)} = ({ctype.spelling})fuzz_zeroed({size});")
            case "length":
                return self._write_length(argument)
            case "end":
                start = self.variables[argument.partner or 0]
                if not is_bytes(ctype.target):
                    return f"{start} ? {start} + 1 : NULL"
                return f"({ctype.spelling})((char *){start}.data + {start}.size)"
            case "unsized" | "message_out":
                content = fields.data(param.name, None) if ctype.target and ctype.target.const else "fuzz_buffer(0)"
                self.lines.append(
                    f"{declare(ctype, name)} = ({ctype.spelling})fuzz_unsized({argument.position % 2}, {content});"
                )
            case "callback":
                return self._write_callback(param)
            case "struct" | "struct_out" | "words":
                return self._write_struct(argument, name)
            case _:
                return self._write_container(argument, name)
        return name

    def _bytes(self, argument: Argument) -> str:
        param, fields = argument.param, self.fields
        if argument.role == "buffer":
            return f"fuzz_buffer({fields.between(param.name, 'capacity', 0, LARGEST_CAPACITY, USUAL_CAPACITY)})"
        return fields.data(param.name, param) if argument.role == "data" else fields.word(param.name, param, False)

    def _write_length(self, argument: Argument) -> str:
        ctype, name = argument.param.type, self.variables[argument.position]
        sized = self.call.arguments[argument.partner or 0]
        start, element = self.variables[sized.position], sized.param.type.target
        if sized.role in ("text", "word"):
            return f"({ctype.spelling})({start} ? strlen({start}) : 0)"
        if sized.role in ("struct", "words"):
            return f"({ctype.spelling}){start}_count"
        length = f"{start}.size" if is_bytes(element) or not element else f"({start}.size / sizeof({element.spelling}))"
        if not ctype.target:
            return f"({ctype.spelling}){length}"
        self.lines.append(f"{declare(ctype.target, name)} = ({ctype.target.spelling}){length};")
        return name if ctype.reference else f"&{name}"

    def _write_callback(self, variable: Variable) -> str:
        callback = write_callback(variable, self.call.function, self.api.uses_longjmp)
        self.callbacks.append(callback)
        if callback.purpose == "read" and not self.fields.is_full:
            self.lines.append(f"fuzz_source = {self.fields.data(variable.name, None)};")
        return f"@{len(self.callbacks) - 1}@"

    def _write_struct(self, argument: Argument, name: str) -> str:
        param, ctype = argument.param, argument.param.type
        element = ctype.target or ctype
        pointer = f"{element.spelling} *"
        self.lines.append(f"{declare(pointer, name)} = ({pointer})fuzz_zeroed(sizeof *{name});")
        guarded = len(self.fields.guards)
        if argument.role == "words":
            self.lines.append(f"*{name} = {self.fields.word(param.name, param.model_copy(update={'examples': []}))};")
        elif argument.role == "struct":
            self._write_members(param.name, f"{name}->", element, MAX_NESTING)
        self._write_version(f"{name}->", element)
        if argument.partner is not None:
            self.lines.append(
                f"size_t {name}_count = {self.fields.between(f'{param.name} count', 'size', 0, MAX_ELEMENTS, 2)};"
            )
            self.lines.append(f"{name} = ({pointer})fuzz_repeat({name}, sizeof *{name}, {name}_count);")
        elif ctype.kind == "pointer" and param.null_checked and not self.fields.is_full and not ctype.reference:
            lowest = 0 if self.fields.may_be_null(param.name, param) else 1
            self.lines.append(f"if (!{self.fields.between(param.name, 'present', lowest, 1, 1)}) {name} = NULL;")
            self.fields.guards[guarded:] = [f"(!{name} || {guard})" for guard in self.fields.guards[guarded:]]
        return f"*{name}" if ctype.reference or ctype.kind == "record" else f"({ctype.spelling}){name}"

    def _write_members(self, label: str, place: str, ctype: CType, nesting: int) -> None:
        """Numbers, strings and callbacks. A member that could be another's length stays zero, like that other."""
        record = self.api.records[ctype.name]
        has_buffers = any(member.type.points_to("int", "void", "record", "pointer") for member in record.fields)
        for member in [] if record.is_union else record.fields:
            name, target = f"{label}.{member.name}", f"{place}{member.name}"
            if not member.name.isidentifier() or member.name in words.UNUSED or member.type.const:
                continue
            if member.type.points_to("function"):
                self.lines.append(f"{target} = {self._write_callback(member)};")
            elif len(self.fields.all) >= 16 or member.name in words.VERSION:
                continue
            elif member.type.is_number and not (has_buffers and (member.name in words.SIZE or member.name[0] == "n")):
                self.lines.append(
                    f"{target} = {self.fields.number(name, member.model_copy(update={'examples': [0]}), target)};"
                )
            elif (text := member.type.points_to("int")) and is_character(text):
                self.lines.append(f"{target} = ({member.type.spelling}){self.fields.word(name, member)};")
            elif member.type.kind == "record" and nesting and not self.api.records[member.type.name].is_class:
                self._write_members(name, f"{target}.", member.type, nesting - 1)

    def _write_version(self, place: str, ctype: CType | None) -> None:
        record = self.api.records.get(ctype.name) if ctype else None
        for member in record.fields if record and ctype else []:
            if member.name == "version" and member.type.kind == "int" and ctype:
                macro = version_constant(self.api, member.type, f"{ctype.name} {ctype.spelling}")
                self.lines += [f"{place}version = {macro};"] if macro else []

    def _write_container(self, argument: Argument, name: str) -> str:
        """Files and C++ containers, filled from the input or empty."""
        ctype, label = argument.param.type, argument.param.name
        held = ctype.target or ctype
        if argument.role == "cpp_word":
            content = self.fields.word(label, argument.param.model_copy(update={"null_checked": False}), False)
        elif argument.role.endswith("_out"):
            content = f"fuzz_buffer({USUAL_CAPACITY if argument.role == 'stream_out' else 0})"
        else:
            content = self.fields.data(label, None)
        if not argument.role.startswith("cpp"):
            opened = {
                "stream_in": f'fuzz_stream({content}, "r+")',
                "stream_out": f'fuzz_stream({content}, "w")',
                "descriptor_in": f"fuzz_descriptor({content})",
                "descriptor_out": f"fuzz_descriptor({content})",
            }.get(argument.role, f"fuzz_path({content})")
            self.lines.append(f"{declare(ctype, name)} = {opened};")
            return name
        start = f"(const char *){name}_bytes.data"
        if "stream" in argument.role:
            unit, wide = ("wchar_t", "w") if "wchar_t" in held.name else ("char", "")
            text = f"std::{wide}string((const {unit} *){name}_bytes.data, {name}_bytes.size / sizeof({unit}))"
            made = f"std::{wide}stringstream({text})"
        elif "string" in held.name:
            made = f"{held.spelling}({start}, {name}_bytes.size)"
        elif "vector" in held.name:
            made = f"{held.spelling}({start}, {start} + {name}_bytes.size)"
        else:
            raise UnknownRoleError(f"no safe value is known for `{label}`")
        self.lines += [
            f"fuzz_bytes {name}_bytes = {content};",
            f"auto *{name} = fuzz_box(new {made}, FUZZ_AFTER_OBJECTS);",
        ]
        return name if ctype.kind == "pointer" and not ctype.reference else f"*{name}"

    def _write_knobs(self, pick: Pick) -> None:
        """Members of a small struct that its user sets between calls, such as the format that is wanted."""
        kind = pick.argument.object_type
        record = self.api.records.get(kind.key) if kind and kind.storage else None
        if not record or len(record.fields) > MAX_KNOBBED_MEMBERS or self.call.reach.bit_count() < WORTH_KNOBS:
            return
        for member in record.fields:
            if member.type.kind == "int" and member.name in words.KNOBS and not self.fields.is_full:
                name, place = f"{pick.variable}_{member.name}", f"{pick.variable}->{member.name}"
                self.lines.append(f"int {name} = (int){self.fields.between(name, 'enum', -1, SMALL - 1, -1)};")
                self.fields.guards += [
                    f"{name} != {each.value}" for each in self.fields.constraints.on(self.call.key, "exclude", name)
                ]
                self.setup.append(f"if ({pick.variable} && {name} >= 0) {place} = {name};")

    def _write_stream(self, name: str) -> None:
        capacity = self.fields.between("next_out", "capacity", 1, LARGEST_CAPACITY, USUAL_CAPACITY)
        self.lines += [
            f"fuzz_bytes stream_input = {self.fields.data('next_in', None)};",
            f"fuzz_bytes stream_output = fuzz_buffer({capacity});",
        ]
        self.setup = [
            f"{name}->next_in = (__typeof__({name}->next_in))stream_input.data;",
            f"{name}->avail_in = stream_input.size;",
            f"{name}->next_out = (__typeof__({name}->next_out))stream_output.data;",
            f"{name}->avail_out = stream_output.size;",
        ]
