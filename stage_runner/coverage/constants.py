"""The constants that conditions compare with, with macros, enumerators and named strings resolved."""

import re
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from stage_runner.contracts.library import CompileUnit
from stage_runner.knowledge.macros import evaluate
from stage_runner.seeds.literals import CHARACTER, STRING, literals_in, unescape
from stage_runner.toolchain.llvm import find_llvm

Constant = int | bytes

_MARK = b"harrow_condition_"
_QUOTED = re.compile(STRING + b"|" + CHARACTER)
_ENUM = re.compile(rb"\benum\b[\w\s:]*\{([^{}]*)\}")
_NAMED_CONSTANT = re.compile(rb"\bconst(?:expr)?\b[\w\s*]*?\b(\w+)\s*(?:\[[^\]]*\]\s*)?=([^;]{1,400});")
_COMPARISON = re.compile(rb"[=!]=|(?<![<>-])[<>]=?(?![<>])|&&|\|\||[,?:;{}]|\bcase\b|\bif\b|\breturn\b")
_ATOM = re.compile(rb"(?<![\w.>])(?:0[xX][0-9a-fA-F]+|\w+)")
_INDEX = re.compile(rb"\[[^\[\]]*\]")


class UnitConstants:
    """The preprocessor reads the unit once, and then each condition as if it stood at the unit's end."""

    def __init__(self, root: Path, unit: CompileUnit, conditions: Mapping[int, bytes]) -> None:
        code = b"".join(
            b"%s%d %s\n" % (_MARK, key, b" ".join(condition.replace(b"\\\n", b" ").split()))
            for key, condition in conditions.items()
            # An open bracket or comment would swallow the conditions that follow.
            if _is_whole(condition)
        )
        command = [str(find_llvm().compiler(unit.language)), *unit.flags, "-w", "-E", "-P", "-include", unit.source]
        expanded = subprocess.run([*command, "-x", unit.language, "-"], input=code, cwd=root, capture_output=True)
        declarations, *parts = re.split(_MARK + rb"(\d+)", expanded.stdout)
        self._names = _Names(declarations)
        self._expanded = dict(zip(map(int, parts[::2]), parts[1::2], strict=True))

    def of(self, key: int) -> list[Constant]:
        return list(dict.fromkeys(self._names.constants_in(self._expanded.get(key, b""))))


class _Names:
    def __init__(self, declarations: bytes) -> None:
        self.integers: dict[str, int] = {}
        self.strings: dict[bytes, bytes] = {}
        for members in _ENUM.findall(declarations):
            value: int | None = -1
            for member in _without_characters(members).split(b","):
                name, _, expression = member.partition(b"=")
                value = self._integer(expression) if expression else None if value is None else value + 1
                if value is not None:
                    self.integers[name.strip().decode("latin-1")] = value
        for name, initialiser in _NAMED_CONSTANT.findall(declarations):
            if initialiser.lstrip().startswith((b'"', b"{")):
                if literal := next(literals_in(initialiser), None):
                    self.strings[name] = literal.data.rstrip(b"\0")
            elif (value := self._integer(_without_characters(initialiser))) is not None:
                self.integers[name.decode("latin-1")] = value

    def constants_in(self, condition: bytes) -> Iterator[Constant]:
        yield from (literal.data for literal in literals_in(condition) if literal.data)
        rest = _INDEX.sub(b"", _QUOTED.sub(b" ", _without_characters(condition)))
        for operand in _COMPARISON.split(rest):
            if (value := self._integer(_balanced(operand))) is not None:
                yield value
                continue
            for atom in _ATOM.findall(operand):
                if atom in self.strings:
                    yield self.strings[atom]
                elif (atom[:1].isdigit() or atom.decode() in self.integers) and (value := self._integer(atom)):
                    yield value

    def _integer(self, expression: bytes) -> int | None:
        return evaluate(" ".join(expression.decode("latin-1").split()), self.integers)


def _without_characters(code: bytes) -> bytes:
    def number(literal: re.Match[bytes]) -> bytes:
        is_string = literal[0].startswith(b'"')
        return literal[0] if is_string else b"%d" % int.from_bytes(unescape(literal[0][1:-1]), "big")

    return _QUOTED.sub(number, code)


def _is_whole(condition: bytes) -> bool:
    code = _QUOTED.sub(b"", condition)
    return code.count(b"(") == code.count(b")") and code.count(b"/*") == code.count(b"*/")


def _balanced(operand: bytes) -> bytes:
    """Cutting a condition at its comparisons leaves brackets over on either side."""
    surplus = operand.count(b"(") - operand.count(b")")
    return operand.replace(b"(", b"", surplus) if surplus > 0 else b"".join(operand.rsplit(b")", -surplus))
