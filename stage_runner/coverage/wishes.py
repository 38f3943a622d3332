"""What the blocked branches ask of an input: the words that they compare with."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import PurePosixPath

from stage_runner.contracts.coverage import BlockedBranch
from stage_runner.contracts.library import CompileUnit
from stage_runner.coverage.constants import Constant, constants_in
from stage_runner.coverage.frontier import macro_use
from stage_runner.coverage.gaps import Gaps
from stage_runner.seeds.dictionaries import LONGEST_WORD, integer_forms

MOST_UNITS = 12
NEIGHBOURS = 12
# Lengths, flags and states are mostly this small, and libFuzzer guesses such a byte at once.
SMALLEST_NUMBER = 8


@dataclass(frozen=True)
class Wish:
    branch: BlockedBranch
    words: list[bytes]
    # What conditions close by compare with. Where an input has one of these, the word may belong instead.
    alternatives: list[bytes]


def find_wishes(gaps: Gaps, blocked: list[BlockedBranch]) -> list[Wish]:
    """In the order of `blocked`, for those that name a constant."""
    by_unit: dict[str, list[BlockedBranch]] = defaultdict(list)
    units = {unit.source: unit for unit in gaps.measurement.build.units}
    for branch in blocked:
        by_unit[_unit_of(gaps, _function_of(gaps, branch), units)].append(branch)

    constants: dict[int, list[Constant]] = {}
    for source in list(by_unit)[:MOST_UNITS]:
        numbers = {number for branch in by_unit[source] for number in _neighbourhood(gaps, branch)}
        conditions = {number: _condition(gaps, number) for number in sorted(numbers)}
        constants |= constants_in(gaps.measurement.folder.root, units[source], conditions)

    def words(numbers: list[int]) -> list[bytes]:
        found = (word for number in numbers for one in constants.get(number, ()) for word in _forms(one))
        return list(dict.fromkeys(found))

    return [
        Wish(branch, own, [word for word in words(_neighbourhood(gaps, branch)) if word not in own])
        for branch in blocked
        if (own := words([branch.id // 2]))
    ]


def _forms(constant: Constant) -> list[bytes]:
    if isinstance(constant, bytes):
        return [constant] if len(constant) <= LONGEST_WORD else []
    if constant < SMALLEST_NUMBER:
        return []
    forms = integer_forms(constant)
    if 0x80 <= constant <= 0x10FFFF:
        forms.append(chr(constant).encode(errors="surrogatepass"))
    return forms + ([b"%d" % constant] if constant > 0xFF else [])


def _function_of(gaps: Gaps, branch: BlockedBranch) -> int:
    return int(gaps.index.branches["function"][branch.id // 2])


def _neighbourhood(gaps: Gaps, branch: BlockedBranch) -> list[int]:
    """The branch and those around it in its function, the closest first."""
    own, every = branch.id // 2, gaps.branches_of(_function_of(gaps, branch))
    close = range(max(own - NEIGHBOURS, every.start), min(own + NEIGHBOURS + 1, every.stop))
    return sorted(close, key=lambda number: abs(number - own))


def _condition(gaps: Gaps, number: int) -> bytes:
    branch = gaps.index.branches[number]
    condition = gaps.text(int(branch["file"]), branch["span"].tolist())
    arguments = macro_use(gaps, number).partition(b"(")[2]
    return re.sub(rb"//[^\n\"']*$", b"", condition, flags=re.MULTILINE) + (b", (" + arguments if arguments else b"")


def _unit_of(gaps: Gaps, function: int, units: dict[str, CompileUnit]) -> str:
    """A unit that compiles the function: its own file, or the one that a static function's profile name starts with."""
    if (file := str(gaps.index.files[gaps.index.functions["file"][function]])) in units:
        return file
    prefix = PurePosixPath(re.split(r"[:;]", gaps.index.symbols[function])[0]).name
    return next((source for source in units if PurePosixPath(source).name == prefix), next(iter(units)))
