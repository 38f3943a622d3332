"""What a blocked branch asks of an input: the constants that it compares with."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from stage_runner.coverage.constants import Constant, constants_in
from stage_runner.coverage.gaps import Gaps
from stage_runner.seeds.dictionaries import LONGEST_WORD, integer_forms

MOST_UNITS = 16
NEIGHBOURS = 12
# Lengths, flags and states are mostly this small, and libFuzzer guesses such a byte at once.
SMALLEST_BYTE = 8

_TEXT = re.compile(rb"[\t\n\r -~]+")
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
        self._conditions: dict[int, bytes] = {}
        self._constants: dict[int, list[Constant]] = {}

    def find(self, sides: Iterable[int]) -> dict[int, Wish]:
        """Where there are many units, those of the first sides are read."""
        neighbours = {side: self._neighbourhood(side // 2) for side in sides}
        unread: dict[str, set[int]] = defaultdict(set)
        for branches in neighbours.values():
            if missing := [branch for branch in branches if branch not in self._conditions]:
                unread[self._unit_of(branches[0])].update(missing)
        for source in list(unread)[:MOST_UNITS]:
            conditions = {branch: self._condition(branch) for branch in sorted(unread[source])}
            self._conditions |= conditions
            self._constants |= constants_in(self._gaps.measurement.folder.root, self._units[source], conditions)
        return {side: self._wish(side, branches) for side, branches in neighbours.items()}

    def _wish(self, side: int, neighbours: list[int]) -> Wish:
        own = self._constants.get(side // 2, [])
        if own and (order := _ORDER.search(self._conditions[side // 2])):
            own = [one + _STEPS[order[1]][side % 2] if isinstance(one, int) else one for one in own]
        words = _words(own)
        others = _words(constant for branch in neighbours for constant in self._constants.get(branch, ()))
        return Wish([one for one in own if isinstance(one, int)], words, [word for word in others if word not in words])

    def _neighbourhood(self, branch: int) -> list[int]:
        """The branch and those around it in its function, the closest first."""
        every = self._gaps.branches_of(self._gaps.function_of(branch))
        close = range(max(branch - NEIGHBOURS, every.start), min(branch + NEIGHBOURS + 1, every.stop))
        return sorted(close, key=lambda number: abs(number - branch))

    def _condition(self, branch: int) -> bytes:
        condition = re.sub(rb"(?m)//[^\n\"']*$", b"", self._gaps.condition(branch))
        arguments = self._gaps.macro_use(branch).partition(b"(")[2]
        return condition + (b", (" + arguments if arguments else b"")

    def _unit_of(self, branch: int) -> str:
        """A unit that compiles it: its own file, or the one that a static function's profile name starts with."""
        index, function = self._gaps.index, self._gaps.function_of(branch)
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
