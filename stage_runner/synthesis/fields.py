"""The values that an input chooses for a call: which there are, and the C that draws each."""

import re
from dataclasses import dataclass, field
from typing import Literal

from stage_runner.contracts.api import Api, Variable
from stage_runner.synthesis import words
from stage_runner.synthesis.constraints import Constraints
from stage_runner.synthesis.words import words_of

FieldRole = Literal[
    "object", "data", "word", "enum", "truth", "flags", "index", "size", "capacity", "number", "real",
    "answer", "present",
]  # fmt: skip
LETTERS = {"object": "o", "data": "d", "word": "w", "enum": "c", "truth": "c", "answer": "c", "present": "c"}
MAX_FIELDS = 24
SMALL = 64
USUAL_DIMENSION = 8
LARGEST_SIZE = 4096
LARGEST_CAPACITY = 300_000
USUAL_CAPACITY = 72_000
SENTINELS = words.Vocabulary("max count last num end invalid unknown sentinel")
PROMISE = re.compile(r"(?i)(null?|zero)_?term|no_?(\w{3,4}_?)?check\b|unchecked|trusted|no_?copy|take_?own|_owns?\b")
FINAL = words.Vocabulary("final last finish")
OPTIONAL_WORDS = words.Vocabulary("encoding charset locale")


@dataclass
class Field:
    name: str  # of the parameter, or of the parameter and its member
    role: FieldRole
    draw: str = ""  # the expression that reads it
    nullable: bool = False
    default: int = 0
    bounds: tuple[int, int] | None = None
    examples: list[int | str | None] = field(default_factory=list)

    @property
    def letter(self) -> str:
        return LETTERS.get(self.role, "n")


def c_string(text: str | bytes) -> str:
    data = text.encode("latin-1") if isinstance(text, str) else text
    escapes = {ord('"'): '\\"', ord("\\"): "\\\\", ord("\n"): "\\n", ord("?"): "\\?"}
    return '"' + "".join(escapes.get(b) or (chr(b) if 32 <= b < 127 else f"\\{b:03o}") for b in data) + '"'


class Fields:
    """Constraints narrow what a field can give and never remove one, so a corpus outlives them."""

    def __init__(self, call: str, api: Api, constraints: Constraints) -> None:
        self.call, self.api, self.constraints = call, api, constraints
        self.all: list[Field] = []
        self.guards: list[str] = []

    @property
    def is_full(self) -> bool:
        return len(self.all) >= MAX_FIELDS

    def add(self, name: str, role: FieldRole, function: str, *arguments: object, nullable: bool = False) -> Field:
        draw = f"{function}({', '.join(map(str, [len(self.all), *arguments]))})"
        self.all.append(Field(name, role, draw, nullable))
        return self.all[-1]

    def may_be_null(self, name: str, variable: Variable) -> bool:
        allowed = variable.null_checked or None in variable.examples[:1]
        return allowed and not variable.type.reference and not self.constraints.on(self.call, "not_null", name)

    def data(self, name: str, variable: Variable | None, terminated: bool = False) -> str:
        nullable = variable is not None and self.may_be_null(name, variable)
        function = "fuzz_text" if terminated else "fuzz_data"
        added = self.add(name, "data", function, _nullability(nullable), nullable=nullable)
        added.examples = variable.examples if variable else []
        return added.draw

    def word(self, name: str, variable: Variable, terminated: bool = True) -> str:
        usual = _usual_word(variable)
        nullable = self.may_be_null(name, variable)
        default = "NULL" if usual is None and nullable else c_string(usual or "a")
        function = "fuzz_word" if terminated else "fuzz_key"
        added = self.add(name, "word", function, default, _nullability(nullable), nullable=nullable)
        added.examples = variable.examples
        if terminated and self.constraints.on(self.call, "default", name):
            added.draw = default
        return added.draw

    def between(
        self, name: str, role: FieldRole, low: int, high: int, default: int, labels: tuple[str, ...] = ()
    ) -> str:
        if self.constraints.on(self.call, "default", name):
            low, high, labels = default, default, ()
        elif self.constraints.on(self.call, "small", name):
            low, high = max(low, min(0, default)), min(high, max(SMALL, default))
        added = self.add(name, role, "fuzz_range", *(labels or (low, high, default)))
        added.default, added.bounds = default, (low, high)
        return added.draw

    def number(self, name: str, variable: Variable, place: str) -> str:
        """`place` is where the value will be stored, for the guards that rule some values out."""
        ctype = variable.type
        if ctype.kind == "float":
            limit = (
                -1
                if self.constraints.on(self.call, "default", name)
                else SMALL * bool(self.constraints.on(self.call, "small", name))
            )
            self.guards += [f"{place} == {place}"] if self.constraints.on(self.call, "exclude", name) else []
            return self.add(name, "real", "fuzz_real", limit).draw
        examples = [value for value in variable.examples if isinstance(value, int)]
        members = self.api.enums.get(ctype.name) if ctype.kind == "enum" else None
        if members and len(bits := set(members.values()) - {0}) > 2 and all(bit.bit_count() == 1 for bit in bits):
            value, members = self._flags(name, members, examples[0] if examples else 0), None
        else:
            value = self._member(name, members, examples) if members else self._integer(name, variable, examples)
        self.all[-1].examples = list(examples)
        for constraint in self.constraints.on(self.call, "exclude", name):
            if members and not value.startswith("fuzz_range"):
                listed = enumerate(_usable_members(members))
                self.guards += [f"{place} != {member}" for at, (member, _) in listed if at == constraint.value]
            else:
                self.guards.append(f"{place} != ({ctype.spelling}){constraint.value}")
        return f"({ctype.spelling}){value}"

    def _flags(self, name: str, constants: dict[str, int], usual: int) -> str:
        """Any bits up to the highest that has a name, but none by which the caller would promise something."""
        bits = {label: value for label, value in constants.items() if 0 < value < 2**31 and value.bit_count() == 1}
        every_flag = (1 << max([*bits.values(), usual, 128]).bit_length()) - 1
        draw = self.between(name, "flags", 0, every_flag, max(usual, 0))
        promises = [label for label in bits if PROMISE.search(label)]
        return f"({draw} & ~(int64_t)({' | '.join(str(bits[label]) for label in promises)}))" if promises else draw

    def _member(self, name: str, members: dict[str, int], examples: list[int]) -> str:
        usable = _usable_members(members)
        values = [value for _, value in usable]
        first = 1 if len(usable) > 2 and words_of(usable[0][0])[-1] == "none" else 0
        usual = next((values.index(value) for value in examples if value in values), first)
        if values == list(range(values[0], values[-1] + 1)) and "::" not in usable[0][0]:
            labels = (usable[0][0], usable[-1][0], usable[usual][0])
            return self.between(name, "enum", values[0], values[-1], values[usual], labels)
        listed = ", ".join(f"(int){member}" if "::" in member else member for member, _ in usable)
        return f"fuzz_nth((int){self.between(name, 'enum', 0, len(usable) - 1, usual)}, {listed})"

    def _integer(self, name: str, variable: Variable, examples: list[int]) -> str:
        ctype, label = variable.type, variable.name
        usual = examples[0] if examples else USUAL_DIMENSION if label in words.DIMENSION else 0
        if ctype.kind == "bool" or label in words.TRUTH or any("bool" in alias.lower() for alias in ctype.aliases):
            return self.between(name, "truth", 0, 1, 1 if label in FINAL else int(bool(usual)))
        if label in words.FLAGS:
            return self._flags(name, self.api.integers, usual)
        if label in words.INDEX:
            return self.between(name, "index", -1 if ctype.signed else 0, SMALL, 0)
        if label in words.SIZE:
            usual = usual if 0 < usual <= LARGEST_SIZE or "." in name else 16
            return self.between(name, "size", -1 if ctype.signed else 0, LARGEST_SIZE, usual)
        if any(self.constraints.on(self.call, kind, name) for kind in ("small", "default")):
            return self.between(name, "number", -(2**31), 2**31, usual)
        added = self.add(name, "number", "fuzz_number", usual)
        added.default = usual
        return added.draw


def _nullability(nullable: bool) -> str:
    return "FUZZ_NULLABLE" if nullable else "0"


def _usable_members(members: dict[str, int]) -> list[tuple[str, int]]:
    """One name for each value, without those that only mark the enum's end."""
    by_value = {value: name for name, value in reversed(members.items()) if not PROMISE.search(name)}
    by_value = by_value or {value: name for name, value in members.items()}
    ordered = [(name, value) for value, name in sorted(by_value.items())]
    return ordered[:-1] if len(ordered) > 2 and _marks_the_end([name for name, _ in ordered]) else ordered


def _marks_the_end(names: list[str]) -> bool:
    """As `COLOUR_MAX` does, and `NUM_COLOURS` where no other name has that word."""
    own = set(words_of(names[-1])).difference(*map(words_of, names[:-1]))
    return words_of(names[-1])[-1] in SENTINELS or not own.isdisjoint(("num", "count"))


def _usual_word(variable: Variable) -> str | None:
    """Keys and values all default to one word, so that what one call stores, another finds."""
    if not variable.default and (variable.name in words.KEY or variable.name in words.TEXT):
        return "a"
    if variable.examples:
        return usual if isinstance(usual := variable.examples[0], str) else None
    return None if variable.name in OPTIONAL_WORDS else "a"
