"""The adapter: a function in the harness that turns plain values into the target's arguments.

So a function that no header declares, or whose arguments take some making, has the kind of signature that harnesses
are written for. What the adapter does is a guess at what callers do, so no crash through it is called a real bug.
"""

import re
from dataclasses import dataclass

from stage_runner.contracts.api import CType, Function, Variable
from stage_runner.contracts.function import Rule
from stage_runner.function.structs import Structs
from stage_runner.function.study import Study
from stage_runner.function.supplies import INT, ROOM, Supplies, UnsuppliableError, declared
from stage_runner.knowledge.source_index import names_used
from stage_runner.synthesis import words
from stage_runner.synthesis.definitions import wrap
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.lengths import count_beside, is_bytes, is_character, length_of

NAME = "feed_target"
END = words.Vocabulary("last stop lim", run_on="end limit")
TAKES_OVER = words.Vocabulary("own adopt steal")
FORMAT = words.Vocabulary("fmt format msg message")
UNOPTIMISED = (
    "/* Unoptimised, or the compiler would drop a call whose result goes unused. */\n__attribute__((optnone))\n"
)
MAX_ELEMENTS = 64
USUAL_ARRAY = 64
FIXED_SIZE = re.compile(r"sizeof\b.*|[A-Z][A-Z_0-9]+|[1-9]\d{1,3}")
FILLS = re.compile(r"printf|cpy|memset")
CONSTANT = re.compile(r"-?\d\w*|[A-Z]\w*_\w+|[a-z]\w*[A-Z]\w*|true|false")


@dataclass(frozen=True)
class Adapter:
    function: Function
    definition: str
    arguments: dict[str, str]  # what each of the target's parameters is given


def is_adapter(function: Function) -> bool:
    return function.name.startswith(NAME) and function.header == f"{function.name}.h"


def write_adapter(study: Study, target: Function, knowledge: Knowledge, *, plain: bool) -> Adapter:
    """A `plain` one calls none of the library's other functions, and checks none of the target's assertions."""
    return _Writer(study, target, knowledge, plain).write()


class _Writer:
    def __init__(self, study: Study, target: Function, knowledge: Knowledge, plain: bool) -> None:
        assert study.unit
        self.study, self.target, self.plain, self.unit = study, target, plain, study.unit
        self.params = [param.model_copy() for param in target.params]
        self.supplies = Supplies(knowledge)
        self.structs = Structs(study, target, self.supplies, plain)
        self.rules = {each.name: each.rules for each in study.parameters}
        self.notes: dict[int, str] = {}
        self.ends: dict[int, str] = {}  # of the bytes that each parameter points to
        for param in self.params:
            if (
                self._rule(param, "cast")
                and not self.supplies.is_public_object(param.type)
                and (taken := self.unit.taken_for(study.definition, param.name))
            ):
                param.type = taken

    def write(self) -> Adapter:
        def turn(at: int) -> int:
            """Bytes go first, so that they get the payload and claim their lengths."""
            pointee = _innermost(self.params[at].type)
            if self._is_end(at) or self.supplies.is_public_object(self.params[at].type):
                return 3
            return 4 if self.params[at].type.is_number else int(not pointee.const) if is_bytes(pointee) else 2

        for at in sorted(range(len(self.params)), key=turn):
            if at not in self.notes:
                self.notes[at] = self._supply(at, self.params[at])
        kept = self.target.result.kind == "pointer" and self.supplies.may_return(self.target.result)
        result = self.target.result if kept and self.target.kind != "constructor" else INT
        name = "_".join([NAME, *self.supplies.variant_marks(self.target), *["plain"] * self.plain])
        function = Function(name=name, symbol=name, header=f"{name}.h", result=result, params=self.supplies.parameters)
        listed = ", ".join(declared(each.type, each.name) for each in function.params) or "void"
        body = "\n".join(wrap(line, "  ") for line in self._body(result))
        head = wrap(f"static {declared(result, function.name)}({listed}) {{")
        notes = {self.params[at].name: note for at, note in sorted(self.notes.items())}
        return Adapter(function, f"{ROOM * ('target_room(' in body)}{UNOPTIMISED}{head}\n{body}\n}}", notes)

    def _body(self, result: CType) -> list[str]:
        target, names = self.target, [param.name for param in self.params]
        names += ["format_argument"] * any(note.startswith('"%s"') for note in self.notes.values())
        if target.kind == "constructor" and target.result.target:
            call = f"delete new {target.result.target.spelling}({', '.join(names)})"
        elif target.kind == "method":
            call = f"self->{target.short_name}({', '.join(names[1:])})"
        else:
            call = f"{target.name}({', '.join(names)})"
        if result is not INT:
            call = f"target_result = {call}"
        elif target.kind != "constructor" and (
            target.result.is_number or (target.result.target and not target.result.reference)
        ):
            call = f"target_result = {call} != ({target.result.spelling})0"
        call += ";"
        if self.unit.types.cpp and self.supplies.cleanup and "-fno-exceptions" not in self.unit.unit.flags:
            call = f"try {{ {call} }} catch (...) {{}}"
        guard = " && ".join(f"({condition})" for condition in self._preconditions())
        lines = [f"{declared(result, 'volatile target_result')} = 0;", *self.supplies.lines]
        return [
            *lines,
            f"if ({guard}) {call}" if guard else call,
            *self.supplies.cleanup[::-1],
            "return target_result;",
        ]

    def _preconditions(self) -> list[str]:
        """What it asserts before it does anything else."""
        function = self.study.definition
        first = re.search(r"\b(if|for|while|switch|do)\b", function.code[len(function.head) :])
        last_line = function.line + function.code.count("\n", 0, len(function.head) + first.start() if first else None)
        known = {*self.rules, *(name for name, _ in names_used(function))}
        asserted = (rule for rules in self.rules.values() for rule in rules if rule.kind == "asserted")
        usable = (
            rule
            for rule in sorted(asserted, key=lambda rule: rule.line)
            if rule.line < last_line and known >= set(re.findall(r"(?<![\w.>])[A-Za-z_]\w*", rule.other)) - {"sizeof"}
        )
        return [] if self.plain else list(dict.fromkeys(rule.other for rule in usable))

    def _rule(self, param: Variable, kind: str) -> Rule | None:
        return next((rule for rule in self.rules.get(param.name, []) if rule.kind == kind), None)

    def _supply(self, at: int, param: Variable) -> str:
        ctype, supplies = param.type, self.supplies
        pointee = ctype.points_to("pointer")
        if ctype.is_number:
            return self._number(at, param)
        if ctype.points_to("function"):
            return self._callback(param)
        if ctype.kind == "record" or ctype.points_to("record") or supplies.is_public_object(ctype):
            return self.structs.supply(param.name, ctype, is_freed=bool(self._rule(param, "freed")))
        if not ctype.target:
            raise UnsuppliableError(f"no value is known for `{param.name}` ({ctype.spelling})")
        if pointee and (ctype.reference or self._rule(param, "cursor") or pointee.const):
            inner = param.model_copy(update={"name": f"{param.name}_value", "type": pointee})
            self.rules[inner.name] = self.rules[param.name] = self.rules.get(param.name, [])
            note = self._bytes(at, inner) if self._is_range(at, pointee) else self._supply(at, inner)
            supplies.bind(param.name, ctype, f"&{inner.name}")
            return f"the address of a pointer to {note}"
        if self._is_range(at, ctype) and not ctype.reference:
            return self._bytes(at, param)
        return self._elements(at, param, ctype.target)

    def _passed(self, at: int) -> list[str]:
        """At each call site. Empty where one only takes the function's address."""
        position = at - (self.target.kind == "method")
        return ["".join((site.arguments or [])[position : position + 1]) for site in self.study.direct_callers]

    def _smallest_passed(self, at: int) -> int:
        """0 unless every caller passes a fixed size."""
        passed = self._passed(at)
        is_fixed = passed and all(map(FIXED_SIZE.fullmatch, passed))
        return min(int(each) if each.isdigit() else USUAL_ARRAY for each in passed) if is_fixed else 0

    def _number(self, at: int, param: Variable) -> str:
        """A static function has no callers but those in its file, so their constants are all that it can be given."""
        passed = self._passed(at)
        constants = self.supplies.knowledge.catalog.api.integers.keys() | {
            name for enum in self.unit.types.enums.values() for name in enum
        }
        fixed = all(CONSTANT.fullmatch(each) and (each in constants or each.upper() == each) for each in passed)
        if passed and fixed and self.study.place.static and self.study.has_all_callers and not self.plain:
            self.supplies.bind(param.name, param.type, self.supplies.one_of(list(dict.fromkeys(passed)), param.type))
            return f"one of what its callers pass: {', '.join(dict.fromkeys(passed))}"
        param.examples = [int(each) for each in dict.fromkeys(passed) if re.fullmatch(r"0|[1-9]\d{0,8}", each)]
        self.supplies.take(param)
        return "a number from the input"

    def _callback(self, param: Variable) -> str:
        functions = {each.name for each in self.unit.callables}
        passed = (rule.other.lstrip("&") for rule in self.rules.get(param.name, []) if rule.kind == "passed")
        if name := next((each for each in passed if each in functions), None):
            self.supplies.lines.append(f"{declared(param.type, param.name)} = {name};")
            return f"{name}, as a caller passes"
        self.supplies.take(param)
        return "a callback of the harness's"

    def _is_range(self, at: int, pointer: CType) -> bool:
        """Bytes, or numbers that another parameter marks the end of."""
        return is_bytes(pointer.target) or self._is_end(at) or self._end_of(at) is not None

    def _is_end(self, at: int) -> bool:
        own = self.params[at]
        starts = (each for each in self.params if not _marks_an_end(each.name) and _holds_alike(each.type, own.type))
        return _marks_an_end(own.name) and any(starts)

    def _end_of(self, at: int) -> int | None:
        """The parameter that marks where this one's bytes end."""
        constant = _innermost(self.params[at].type).const
        free = (other for other in range(len(self.params)) if self._is_end(other) and other not in self.notes)
        ends = [other for other in free if _holds_alike(self.params[other].type, self.params[at].type)]
        alike = [other for other in ends if _innermost(self.params[other].type).const == constant] or ends
        single = [other for other in alike if not self.params[other].type.points_to("pointer")]
        return min(single, key=lambda other: (other < at, abs(other - at)), default=None)

    def _partner(self, at: int, param: Variable) -> int | None:
        named = {f"n{param.name}", f"{param.name}len", f"{param.name}Len"}
        named |= {rule.other} if (rule := self._rule(param, "length")) else set()
        free = (other for other, each in enumerate(self.params) if other not in self.notes and each.type.kind == "int")
        found = next((other for other in free if self.params[other].name in named), None)
        if found is None and not is_bytes(param.type.target):
            found = count_beside(self.params, at, self.notes)
        params = [*self.params[:at], param, *self.params[at + 1 :]]
        return length_of(params, at, self.notes) if found is None else found

    def _bytes(self, at: int, param: Variable) -> str:
        supplies, pointee = self.supplies, _innermost(param.type)
        if self._is_end(at):
            supplies.bind(param.name, param.type, next(iter(self.ends.values()), "target_room(0, 0)"))
            return "the end of the input"
        if self.target.variadic and param.name in FORMAT and at == len(self.params) - 1:
            supplies.bind(param.name, param.type, '"%s"')
            supplies.lines.append(f"const char *format_argument = {supplies.string()};")
            return '"%s", with a string from the input'
        end = self._end_of(at)
        length = self._partner(at, param) if end is None else None
        written, nullable = bool(self._rule(param, "written")), bool(self._rule(param, "nullable"))
        is_filled = (rule := self._rule(param, "written")) is not None and FILLS.search(rule.evidence) is not None
        is_output = not pointee.const and (
            param.name in words.OUTPUT
            or (is_filled and not self._rule(param, "string"))
            or (supplies.is_fed and (written or not self._rule(param, "not_null")))
        )
        is_text = bool(self._rule(param, "string")) or (
            pointee.const and is_character(pointee) and not self._rule(param, "array")
        )
        size, note = "", "the input"
        if length is not None or end is not None:
            start, size = supplies.output() if is_output else supplies.data(nullable=nullable and end is None)
            if is_output and length is not None and (smallest := self._smallest_passed(length)):
                supplies.lines.insert(0, f"if ({size} < {smallest}) return 0; /* its callers give it a whole array */")
            if self._rule(param, "string") and not is_output:
                start = f"target_room({start}, {size})"
            note = "a buffer of a size that the input chooses" if is_output else note
        elif is_output:
            start, note = f"target_room(0, {supplies.payload_size})", "a large buffer"
        elif is_text and not written:
            start, note = supplies.string(nullable=nullable), "a string from the input"
        else:
            start, note = "target_room({}, {})".format(*supplies.data()), "the input, with zeros on both sides"
        if self._rule(param, "freed") or (not pointee.const and self.target.short_name in TAKES_OVER):
            supplies.ignore_leaks()
            amount = size or f"strlen((const char *){start})"
            start = f"({start} ? memcpy(calloc({amount} + 1, 1), {start}, {amount}) : NULL)"
        supplies.bind(param.name, param.type, start)
        if size:
            whole = size if is_bytes(pointee) else f"{size} / sizeof *{param.name} * sizeof *{param.name}"
            self.ends[at] = f"((const char *){param.name} + {whole})"
        if end is not None:
            supplies.bind(self.params[end].name, self.params[end].type, self.ends[at])
            self.notes[end] = f"the end of `{self.params[at].name}`"
        elif length is not None:
            self._give_length(length, size, at)
        return note

    def _give_length(self, length: int, size: str, of: int) -> None:
        param = self.params[length]
        if number := param.type.target:
            self.supplies.bind(f"{param.name}_value", number, size)
        self.supplies.bind(param.name, param.type, f"&{param.name}_value" if number else size)
        self.notes[length] = f"the length of `{self.params[of].name}`"

    def _elements(self, at: int, param: Variable, element: CType) -> str:
        supplies = self.supplies
        count = self._partner(at, param) if element.is_number and not param.type.reference else None
        if count is not None and (param.name in words.SIZE or not self.params[count].type.is_number):
            count = None
        if element.const and element.is_number:
            start, size = supplies.data()
            supplies.bind(param.name, param.type, f"target_room({start}, {size})" if count is None else start)
            if count is not None:
                self._give_length(count, f"({size} / sizeof *{param.name})", at)
            return "numbers from the input"
        if count is None:
            supplies.bind(param.name, param.type, f"target_room(0, {supplies.payload_size})")
            return "room for a result"
        # Many a function writes its first element whatever the count, so there is always one.
        supplies.lines.append(f"size_t {param.name}_elements = {supplies.choice(MAX_ELEMENTS + 1)};")
        supplies.bind(
            param.name,
            param.type,
            f"fuzz_zeroed(({param.name}_elements + !{param.name}_elements) * sizeof({element.spelling}))",
        )
        self._give_length(count, f"{param.name}_elements", at)
        return "an array of a size that the input chooses"


def _marks_an_end(name: str) -> bool:
    """As `src_end` and `end_ptr` do, and `end_tag` does not."""
    return any(
        word in END for word in [each for each in words.words_of(name) if each not in ("p", "ptr", "pointer")][-1:]
    )


def _holds_alike(one: CType, other: CType) -> bool:
    first, second = _innermost(one), _innermost(other)
    is_same = (is_bytes(first) and is_bytes(second)) or (first.kind == "int" and first.name == second.name)
    return bool(one.target and other.target) and is_same


def _innermost(ctype: CType) -> CType:
    return _innermost(ctype.target) if ctype.kind == "pointer" and ctype.target else ctype
