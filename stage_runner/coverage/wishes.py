"""What a blocked branch asks of an input: the constants that it compares with."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath

from stage_runner.coverage.constants import Constant, UnitConstants
from stage_runner.coverage.gaps import Gaps
from stage_runner.seeds.dictionaries import LONGEST_WORD, integer_forms

MOST_UNITS = 40  # preprocessed in one stage
NEIGHBOURS = 12
# Lengths, flags and states are mostly this small, and libFuzzer guesses such a byte at once.
SMALLEST_BYTE = 8

_TEXT = re.compile(rb"[\t\n\r -~]+")
_LINE_COMMENT = re.compile(rb"(?m)//[^\n\"']*$")
_ORDER = re.compile(rb"(?<![<>-])([<>]=?)(?![<>])")
# What to add to the right-hand side for the nearest value that makes the comparison true, and false.
_STEPS = {b"<": (-1, 0), b"<=": (0, 1), b">": (1, 0), b">=": (0, -1)}


@dataclass(frozen=True)
class Wish:
    numbers: list[int]
    words: list[bytes]  # its strings, and its numbers as an input may spell them
    # What conditions close by compare with. Where an input has one of these, a word may belong instead.
    alternatives: list[bytes]

    @property
    def distinctive_words(self) -> list[bytes]:
        """Strings and tags, as against limits and masks."""
        return [word for word in self.words if len(word) > 2 and _TEXT.fullmatch(word) and not word.isdigit()]


class Wishes:
    def __init__(self, gaps: Gaps) -> None:
        self._gaps = gaps
        self._units = {unit.source: unit for unit in gaps.measurement.build.units}
        self._sources = [self._source_of(function) for function in range(len(gaps.index.functions))]
        self._read: dict[str, UnitConstants] = {}
        self._constants = cache(self._find_constants)
        self._found: dict[int, Wish] = {}

    def of(self, side: int) -> Wish:
        if side not in self._found:
            own = self._constants(side // 2)
            if own and (order := _ORDER.search(self._gaps.condition(side // 2))):
                own = [one + _STEPS[order[1]][side % 2] if isinstance(one, int) else one for one in own]
            words = _words(own)
            nearby = (one for branch in self._neighbours(side // 2) for one in self._constants(branch))
            others = [word for word in _words(dict.fromkeys(nearby)) if word not in words] if words else []
            self._found[side] = Wish([one for one in own if isinstance(one, int)], words, others)
        return self._found[side]

    def _neighbours(self, branch: int) -> list[int]:
        """The branches around it in its function, the closest first."""
        every = self._gaps.branches_of(self._gaps.function_of(branch))
        close = range(max(branch - NEIGHBOURS, every.start), min(branch + NEIGHBOURS + 1, every.stop))
        return sorted(close, key=lambda number: abs(number - branch))

    def _find_constants(self, branch: int) -> list[Constant]:
        source = self._sources[self._gaps.function_of(branch)]
        if source not in self._read:
            if len(self._read) == MOST_UNITS:
                return []
            functions = (function for function, own in enumerate(self._sources) if own == source)
            conditions = {one: self._code(one) for function in functions for one in self._gaps.branches_of(function)}
            self._read[source] = UnitConstants(self._gaps.measurement.folder.root, self._units[source], conditions)
        return self._read[source].of(branch)

    def _code(self, branch: int) -> bytes:
        """The condition, and the arguments of the macro that it is in."""
        condition = _LINE_COMMENT.sub(b"", self._gaps.condition(branch))
        arguments = self._gaps.macro_use(branch).partition(b"(")[2]
        return condition + (b", (" + arguments if arguments else b"")

    def _source_of(self, function: int) -> str:
        """A unit that compiles it: its own file, or the one that a static function's profile name starts with."""
        index = self._gaps.index
        if (file := str(index.files[index.functions["file"][function]])) in self._units:
            return file
        prefix = PurePosixPath(re.split(r"[:;]", index.symbols[function])[0]).name
        return next((source for source in self._units if source.endswith(f"/{prefix}")), next(iter(self._units)))


def _words(constants: Iterable[Constant]) -> list[bytes]:
    words = []
    for constant in constants:
        if isinstance(constant, bytes):
            words += [constant] if len(constant) <= LONGEST_WORD else []
        elif constant >= SMALLEST_BYTE:
            words += integer_forms(constant)
            words += [chr(constant).encode(errors="surrogatepass")] if 0x80 <= constant <= 0x10FFFF else []
            words += [b"%d" % constant] if constant > 0xFF else []
    return list(dict.fromkeys(words))
