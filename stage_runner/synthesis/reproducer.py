"""The calls that an input made, as a program that needs nothing of the harness."""

import math
import re

from stage_runner.synthesis.callbacks import declare
from stage_runner.synthesis.definitions import Definitions, destruction, wrap
from stage_runner.synthesis.fields import Field, c_string
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.objects import ObjectType
from stage_runner.synthesis.rendering import Source, include_lists, initialisers_for, language_of_calls, template
from stage_runner.synthesis.tidying import tidy
from stage_runner.synthesis.traces import CallTrace, Slot, TracedCall, Value

BYTES_PER_LINE = 24
TEXT_PER_LINE = 80
DATA_MARK = re.compile(r"\0(\d+)\0")


def render_reproducer(knowledge: Knowledge, trace: CallTrace) -> Source:
    """`knowledge` must be what the traced harness was written from."""
    catalog = knowledge.catalog
    calls = [catalog.by_id[traced.id] for traced in trace.calls]
    writer = _Writer(knowledge, language_of_calls(calls) == "c")
    for traced in trace.calls:
        writer.add_call(traced)
    for destroyed in trace.destroyed:
        parent = f"object{destroyed.parent}" if destroyed.parent >= 0 else "NULL"
        writer.add_block(destruction(writer.kinds[destroyed.slot], f"object{destroyed.slot}", parent))
    volatile = "volatile " if catalog.api.uses_longjmp else ""
    declared = [f"  {declare(kind.pointer, f'{volatile}object{slot}')} = NULL;" for slot, kind in writer.kinds.items()]
    code = "\n".join([*writer.lines, *writer.definitions.by_name.values()])
    text = template("reproducer.c.j2").render(
        code=code + " setjmp" * ("fuzz_escape" in code),
        capacity=code.count("fuzz_") + 1,
        defines=catalog.api.defines,
        definitions=writer.definitions.by_name.values(),
        lines=[*declared, *(f"  {function.name}();" for function in initialisers_for(calls, catalog)), *writer.lines],
        **include_lists(calls, catalog, code),
    )
    return Source(DATA_MARK.sub(lambda mark: writer.data[int(mark[1])], text), language_of_calls(calls), {})


class _Writer:
    def __init__(self, knowledge: Knowledge, is_c: bool) -> None:
        self.knowledge, self.is_c = knowledge, is_c
        self.definitions = Definitions()
        self.kinds: dict[int, ObjectType] = {}
        self.lines: list[str] = []
        self.data: list[str] = []  # string literals, which go in last so that they are never taken for code
        self._declared: set[str] = set()

    def add_call(self, traced: TracedCall) -> None:
        call = self.knowledge.catalog.by_id[traced.id]
        step = self.knowledge.step_of(call)
        outputs = iter(zip(traced.kept, [kind for kind in call.outputs.values() if kind], strict=False))
        values = {
            field.draw: self._literal(field, traced.values[at])
            for at, field in enumerate(step.fields)
            if at in traced.values
        }
        lines = []
        for statement in step.statements:
            if statement.kind == "action":
                code = self.definitions.resolve(step, re.sub(r", FUZZ_\w+_OBJECTS\)", ")", statement.code))
                lines.append(_fill(code, values))
            elif statement.kind == "keep" and (output := next(outputs, None)) and output[0]:
                self.kinds[output[0].index] = output[1]
                lines.append(f"object{output[0].index} = ({output[1].pointer}){statement.kept};")
        if traced.escaped and self.knowledge.catalog.api.uses_longjmp:
            self.add_block(lines, "if (!setjmp(on_error)) {")
        else:
            self.add_block(lines, *(("try {", "} catch (...) {}") if traced.escaped else ()))

    def add_block(self, lines: list[str], opening: str = "{", closing: str = "}") -> None:
        """Braces only where a variable's name has been used before."""
        lines = tidy(lines, self.is_c, {f"object{slot}": kind.pointer for slot, kind in self.kinds.items()})
        names = {name for line in lines for name in re.findall(r"[\w*] ?\b(\w+) = ", line)}
        if opening == "{" and names.isdisjoint(self._declared):
            self._declared |= names
            self.lines += [wrap(line, "  ") for line in lines]
        else:
            self.lines += [f"  {opening}", *(wrap(line, "    ") for line in lines), f"  {closing}"]

    def _literal(self, field: Field, value: Value) -> str:
        is_string = field.draw.startswith(("fuzz_text", "fuzz_word"))
        if isinstance(value, Slot):
            return f"object{value.index}"
        if value is None:
            return "NULL" if is_string or field.role == "object" else "fuzz_copy(NULL, 0)"
        if isinstance(value, bytes):
            self.data.append("\n      ".join(c_literal(value[:-1] if is_string else value)))
            return f"{'(char *)fuzz_heap_copy' if is_string else 'fuzz_copy'}(\0{len(self.data) - 1}\0, {len(value)})"
        if isinstance(value, float) and not math.isfinite(value):
            return '__builtin_nan("")' if math.isnan(value) else f"{'-' * (value < 0)}__builtin_inf()"
        return "INT64_MIN" if value == -(2**63) else repr(value)


def c_literal(data: bytes) -> list[str]:
    """The lines of one string literal."""
    width = TEXT_PER_LINE if data.isascii() and b"\0" not in data else BYTES_PER_LINE
    return [c_string(data[start : start + width]) for start in range(0, len(data) or 1, width)]


def _fill(code: str, values: dict[str, str]) -> str:
    for draw, value in values.items():
        if member := re.search(rf"fuzz_nth\(\(int\){re.escape(draw)}, (.*)\)", code):
            code = code.replace(member[0], member[1].split(", ")[int(value)])
        code = code.replace(draw, value)
    return code
