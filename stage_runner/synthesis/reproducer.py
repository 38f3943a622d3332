"""The calls that an input made, as a program that needs nothing of the harness."""

import math
import re

from stage_runner.synthesis.callbacks import declare
from stage_runner.synthesis.definitions import Definitions, destruction, wrap
from stage_runner.synthesis.fields import Field, c_string
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.objects import ObjectType
from stage_runner.synthesis.rendering import Source, include_lists, language_of_calls, template
from stage_runner.synthesis.traces import CallTrace, Slot, TracedCall, Value

BYTES_PER_LINE = 24
TEXT_PER_LINE = 80


def render_reproducer(knowledge: Knowledge, trace: CallTrace) -> Source:
    """`knowledge` must be what the traced harness was written from."""
    writer = _Writer(knowledge)
    for traced in trace.calls:
        writer.add_call(traced)
    for destroyed in trace.destroyed:
        parent = f"object{destroyed.parent}" if destroyed.parent >= 0 else "NULL"
        writer.add_block(destruction(writer.kinds[destroyed.slot], f"object{destroyed.slot}", parent))
    catalog = knowledge.catalog
    calls = [catalog.by_id[traced.id] for traced in trace.calls]
    volatile = "volatile " if catalog.api.uses_longjmp else ""
    declared = [f"  {declare(kind.pointer, f'{volatile}object{slot}')} = NULL;" for slot, kind in writer.kinds.items()]
    code = "\n".join([*writer.lines, *writer.definitions.by_name.values()])
    text = template("reproducer.c.j2").render(
        code=code + " setjmp" * ("fuzz_escape" in code),
        capacity=code.count("fuzz_") + 1,
        defines=catalog.api.defines,
        definitions=writer.definitions.by_name.values(),
        lines=[*declared, *writer.lines],
        **include_lists(calls, catalog, code),
    )
    return Source(text, language_of_calls(calls), {})


class _Writer:
    def __init__(self, knowledge: Knowledge) -> None:
        self.knowledge = knowledge
        self.definitions = Definitions()
        self.kinds: dict[int, ObjectType] = {}
        self.lines: list[str] = []

    def add_call(self, traced: TracedCall) -> None:
        call = self.knowledge.catalog.by_id[traced.id]
        step = self.knowledge.step_of(call)
        outputs = iter(zip(traced.kept, [kind for kind in call.outputs.values() if kind], strict=False))
        lines = []
        for statement in step.statements:
            if statement.kind == "action":
                code = self.definitions.resolve(step, re.sub(r", FUZZ_\w+_OBJECTS\)", ")", statement.code))
                lines.append(_fill(code, step.fields, traced))
            elif statement.kind == "keep" and (output := next(outputs, None)) and output[0]:
                self.kinds[output[0].index] = output[1]
                lines.append(f"object{output[0].index} = ({output[1].pointer}){statement.kept};")
        if traced.escaped and self.knowledge.catalog.api.uses_longjmp:
            self.add_block(lines, "if (!setjmp(on_error)) {")
        else:
            self.add_block(lines, *(("try {", "} catch (...) {}") if traced.escaped else ()))

    def add_block(self, lines: list[str], opening: str = "{", closing: str = "}") -> None:
        if len(lines) == 1 and opening == "{":
            self.lines.append(wrap(lines[0], "  "))
        else:
            self.lines += [f"  {opening}", *(wrap(line, "    ") for line in lines), f"  {closing}"]


def _fill(code: str, fields: list[Field], traced: TracedCall) -> str:
    """All draws are replaced in one pass, so that data which looks like a draw stays data."""
    literals = {
        field.draw: _literal(field, traced.values[at]) for at, field in enumerate(fields) if at in traced.values
    }
    for field in fields:
        member = re.search(rf"fuzz_nth\(\(int\){re.escape(field.draw)}, (.*)\)", code)
        if member and field.draw in literals:
            code = code.replace(member[0], member[1].split(", ")[int(literals[field.draw])])
    return re.sub("|".join(map(re.escape, literals)), lambda draw: literals[draw[0]], code) if literals else code


def _literal(field: Field, value: Value) -> str:
    is_string = field.draw.startswith(("fuzz_text", "fuzz_word"))
    if isinstance(value, Slot):
        return f"object{value.index}"
    if value is None:
        return "NULL" if is_string or field.role == "object" else "fuzz_copy(NULL, 0)"
    if isinstance(value, bytes):
        copy = f"fuzz_copy({_bytes_literal(value[:-1] if is_string else value)}, {len(value)})"
        return f"(char *){copy}.data" if is_string else copy
    if isinstance(value, float) and not math.isfinite(value):
        return '__builtin_nan("")' if math.isnan(value) else f"{'-' * (value < 0)}__builtin_inf()"
    return "INT64_MIN" if value == -(2**63) else repr(value)


def _bytes_literal(data: bytes) -> str:
    width = TEXT_PER_LINE if data.isascii() and b"\0" not in data else BYTES_PER_LINE
    return "\n    ".join(c_string(data[start : start + width]) for start in range(0, len(data) or 1, width))
