"""One numbering of the library's functions, counters and branches for a whole task.

Harnesses differ in the inline functions and templates that they use, so each may add functions. Numbers are only
ever added, which keeps the coverage that was stored earlier valid. Branch `b` has the sides `2b` (true) and `2b + 1`.
"""

import os
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stage_runner.contracts.coverage import CoverageTotals, Ratio
from stage_runner.coverage.arrays import load_arrays, save_arrays
from stage_runner.coverage.mapping import BinaryMapping, FunctionMapping, Record
from stage_runner.toolchain.llvm import find_llvm

Table = NDArray[Any]
Numbers = NDArray[np.int64]
Flags = NDArray[np.bool_]

_SPAN = ("<u4", (4,))
# A group is the instances of one piece of source: of a template, or of a file that is included several times.
_FUNCTION = np.dtype(
    [("name_hash", "<u8"), ("structure_hash", "<u8"), ("is_placeholder", "?"), ("file", "<u4"), ("span", *_SPAN),
     ("group", "<u4"), ("first_counter", "<u4"), ("counters", "<u4")]
)  # fmt: skip
_BRANCH = np.dtype([("function", "<u4"), ("site", *_SPAN), ("file", "<u4"), ("span", *_SPAN), ("runs", "<u4", (2,))])
_REGION = np.dtype([("function", "<u4"), ("span", *_SPAN), ("runs", "<u4")])
_TERM = np.dtype([("row", "<u4"), ("counter", "<u4"), ("factor", "<i4")])


@dataclass
class BranchIndex:
    files: Table = field(default_factory=lambda: np.empty(0, str))  # relative to the task's folder
    profile_names: Table = field(default_factory=lambda: np.empty(0, np.uint8))  # UTF-8, a line for each function
    source_names: Table = field(default_factory=lambda: np.empty(0, np.uint8))
    functions: Table = field(default_factory=lambda: np.empty(0, _FUNCTION))
    branches: Table = field(default_factory=lambda: np.empty(0, _BRANCH))
    regions: Table = field(default_factory=lambda: np.empty(0, _REGION))
    side_terms: Table = field(default_factory=lambda: np.empty(0, _TERM))  # in order of counter
    region_terms: Table = field(default_factory=lambda: np.empty(0, _TERM))

    @classmethod
    def load(cls, path: Path) -> "BranchIndex":
        return cls(**load_arrays(path, *(one.name for one in fields(cls)))) if path.exists() else cls()

    def save(self, path: Path) -> None:
        save_arrays(path, **{one.name: getattr(self, one.name) for one in fields(self)})

    @property
    def sides(self) -> int:
        return 2 * len(self.branches)

    @property
    def counters(self) -> int:
        return int(self.functions["counters"].sum())

    @cached_property
    def names(self) -> list[str]:
        """Of the functions, as the source spells them."""
        return _lines(self.source_names)

    @cached_property
    def symbols(self) -> list[str]:
        """Of the functions, as a profile has them."""
        return _lines(self.profile_names)

    def extended(self, binary: Path, is_library_file: Callable[[str], bool]) -> "BranchIndex":
        """With the library functions that only this binary has; itself if there are none."""
        mapping = BinaryMapping(binary)
        known = set(self.functions[["name_hash", "structure_hash", "is_placeholder"]].tolist())
        new = [
            (record, function)
            for record in mapping.records()
            if (record.name_hash, record.structure_hash, record.is_placeholder) not in known
            and is_library_file(record.first_file)
            and (function := record.decode())
        ]
        return self._with(new, [mapping.names[record.name_hash] for record, _ in new]) if new else self

    def sides_taken(self, counters: Numbers, values: Numbers) -> Flags:
        """From one input's non-zero counters, in time that grows with those and not with the library."""
        starts, rows, factors = self._terms_by_counter
        lengths = starts[counters + 1] - starts[counters]
        terms = np.arange(lengths.sum()) + np.repeat(starts[counters] - (lengths.cumsum() - lengths), lengths)
        return np.asarray(np.bincount(rows[terms], factors[terms] * np.repeat(values, lengths), self.sides) != 0)

    def detector_of(self, sides: Flags) -> Numbers:
        """A weight for each counter, whose product with an input's counters is zero unless it took one of the sides.

        It is a random combination of their sums, modulo 2**64, and far cheaper than evaluating each.
        """
        terms = self.side_terms[sides[self.side_terms["row"]]]
        mix = np.random.default_rng(0).integers(2**63, size=self.sides)
        weights = np.zeros(self.counters, np.int64)
        np.add.at(weights, terms["counter"], mix[terms["row"]] * terms["factor"])
        return weights

    def sides_of(self, counts: Numbers) -> Flags:
        """From the value of every counter."""
        return _evaluate(self.side_terms, counts, self.sides)

    def regions_of(self, counts: Numbers) -> Flags:
        return _evaluate(self.region_terms, counts, len(self.regions))

    def entered(self, counts: Numbers) -> Flags:
        return self.regions_of(counts)[np.searchsorted(self.regions["function"], np.arange(len(self.functions)))]

    def per_function(self, sides: Flags) -> Numbers:
        return np.bincount(np.repeat(self.branches["function"], 2)[sides], minlength=len(self.functions))

    def branches_covered(self, sides: Flags) -> int:
        return self._over_groups(self.per_function(sides))

    def totals(self, counts: Numbers) -> CoverageTotals:
        every_side, groups = np.ones(self.sides, bool), len(np.unique(self.functions["group"]))
        return CoverageTotals(
            branches=Ratio(
                covered=self.branches_covered(self.sides_of(counts)), total=self.branches_covered(every_side)
            ),
            functions=Ratio(covered=self._over_groups(self.entered(counts)), total=groups),
        )

    def _over_groups(self, per_function: Table) -> int:
        """As llvm-cov counts: a group is as covered as its best instance."""
        best = np.zeros(len(self.functions), np.int64)
        np.maximum.at(best, self.functions["group"], per_function)
        return int(best.sum())

    @cached_property
    def _terms_by_counter(self) -> tuple[Numbers, Numbers, Table]:
        terms = self.side_terms
        starts = np.searchsorted(terms["counter"], np.arange(self.counters + 1))
        return starts, terms["row"].astype(np.int64), terms["factor"].astype(float)

    def _with(self, new: list[tuple[Record, FunctionMapping]], symbols: list[str]) -> "BranchIndex":
        files = {file: number for number, file in enumerate(self.files.tolist())}
        groups = {(file, *span[:2]): group for file, span, group in self.functions[["file", "span", "group"]].tolist()}
        functions: list[Any] = []
        branches: list[Any] = []
        regions: list[Any] = []
        side_terms: list[Any] = []
        region_terms: list[Any] = []
        first_counter = self.counters
        for number, (record, function) in enumerate(new, len(self.functions)):
            side_counts = [runs for branch in function.branches for runs in (branch.true, branch.false)]
            region_counts = [region.runs for region in function.regions]
            terms = {runs: function.terms(runs) for runs in {*side_counts, *region_counts}}
            for table, first_row, counts in (
                (side_terms, self.sides + 2 * len(branches), side_counts),
                (region_terms, len(self.regions) + len(regions), region_counts),
            ):
                for row, runs in enumerate(counts, first_row):
                    table += [(row, first_counter + counter, factor) for counter, factor in terms[runs].items()]
            for branch in function.branches:
                file = files.setdefault(branch.file, len(files))
                branches.append((number, branch.site, file, branch.span, (branch.true, branch.false)))
            regions += [(number, *region) for region in function.regions]

            file = files.setdefault(function.file, len(files))
            group = groups.setdefault((file, *function.span[:2]), number)
            counters = function.counters
            key = record.name_hash, record.structure_hash, record.is_placeholder
            functions.append((*key, file, function.span, group, first_counter, counters))
            first_counter += counters

        def appended(table: Table, rows: list[Any]) -> Table:
            return np.concatenate([table, np.array(rows, table.dtype)])

        all_side_terms = appended(self.side_terms, side_terms)
        return BranchIndex(
            files=np.array(list(files)),
            profile_names=_text(self.symbols + symbols),
            source_names=_text(self.names + _source_names(symbols)),
            functions=appended(self.functions, functions),
            branches=appended(self.branches, branches),
            regions=appended(self.regions, regions),
            side_terms=all_side_terms[np.argsort(all_side_terms["counter"], kind="stable")],
            region_terms=appended(self.region_terms, region_terms),
        )


def linker_name(profile_name: str) -> str:
    return re.split(r"[:;]", profile_name)[-1]


def _evaluate(terms: Table, counts: Numbers, rows: int) -> Flags:
    # Not "above zero": after a longjmp a difference can be negative, which llvm-cov takes for a large count.
    return np.asarray(np.bincount(terms["row"], terms["factor"] * counts[terms["counter"]], rows) != 0)


def _source_names(symbols: list[str]) -> list[str]:
    names = [linker_name(symbol) for symbol in symbols]
    if not any(name.startswith("_Z") for name in names):
        return names
    command = [str(find_llvm().tool("llvm-cxxfilt")), "--no-params"]
    plain = subprocess.check_output(command, input="\n".join(names) + "\n", encoding="utf-8")
    return plain.replace("(anonymous namespace)::", "").splitlines()


def _text(lines: list[str]) -> Table:
    return np.frombuffer(os.fsencode("".join(f"{line}\n" for line in lines)), np.uint8)


def _lines(text: Table) -> list[str]:
    return os.fsdecode(text.tobytes()).split("\n")[:-1]
