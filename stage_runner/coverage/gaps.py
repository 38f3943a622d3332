"""What is not covered, and how much of it lies behind each branch and function.

The amounts are estimates: a function counts as called by every piece of source that has its name in it.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby, islice, takewhile

import numpy as np

from stage_runner.coverage.index import linker_name
from stage_runner.coverage.mapping import Span
from stage_runner.coverage.measurement import Measurement

MOST_FUNCTIONS_FOLLOWED = 300
_IDENTIFIER = re.compile(rb"/\*.*?\*/|//[^\n]*|([A-Za-z_]\w*)", re.DOTALL)
_ASSIGNMENT = re.compile(rb"\b\w++\s*+(?:\+\+|[|+]?=(?!=)[^;]{0,120})")


class Gaps:
    def __init__(self, measurement: Measurement) -> None:
        self.measurement = measurement
        index = self.index = measurement.index
        counts = measurement.counts()
        self.totals = index.totals(counts)
        self.taken = index.sides_of(counts)
        self.ran = index.regions_of(counts)
        self.entered: list[bool] = index.entered(counts).tolist()
        self.covered: list[int] = index.per_function(self.taken).tolist()
        self.missing: list[int] = index.per_function(~self.taken).tolist()

        # As in the totals, a template or a file that is included twice is represented by its best instance.
        best: dict[int, int] = {}
        for function in np.lexsort((self.missing, self.entered, self.covered)).tolist():
            best[int(index.functions["group"][function])] = function
        self.functions = sorted(best.values())
        groups = index.functions["group"].tolist()
        self._symbols = {linker_name(name): best[group] for name, group in zip(index.symbols, groups, strict=True)}
        self.named: dict[str, list[int]] = defaultdict(list)
        for function in self.functions:
            self.named[short_name(index.names[function])].append(function)
        numbers = np.arange(len(index.functions) + 1)
        self._first_branch: list[int] = np.searchsorted(index.branches["function"], numbers).tolist()
        self._first_region: list[int] = np.searchsorted(index.regions["function"], numbers).tolist()
        self._is_case = cache(lambda branch: self.condition(branch).startswith(b"case"))
        self._lines = cache(self._read_lines)
        self._callees = cache(self._find_callees)

    def text(self, file: int, span: Sequence[int]) -> bytes:
        line, column, end_line, end_column = span
        lines = self._lines(file)[line - 1 : end_line]
        if not lines:
            return b""
        lines[-1] = lines[-1][: end_column - 1]
        lines[0] = lines[0][column - 1 :]
        return b"\n".join(lines)

    def code_from(self, branch: int, lines: int) -> bytes:
        entry = self.index.branches[branch]
        line = int(entry["site"][0])
        return self.text(int(self.index.functions["file"][entry["function"]]), (line, 1, line + lines, 1))

    def condition(self, branch: int) -> bytes:
        entry = self.index.branches[branch]
        return self.text(int(entry["file"]), entry["span"].tolist())

    def macro_use(self, branch: int) -> bytes:
        """The use of the macro that holds a branch, with its arguments; nothing for a branch outside macros."""
        entry = self.index.branches[branch]
        _, _, end_line, end_column = site = entry["site"].tolist()
        if site == entry["span"].tolist():
            return b""
        file = int(self.index.functions["file"][entry["function"]])
        name, after = self.text(file, site), self.text(file, (end_line, end_column, end_line + 4, 1))
        depth = 0
        for at, byte in enumerate(after if after.startswith(b"(") else b""):
            depth += (byte == ord("(")) - (byte == ord(")"))
            if depth == 0:
                return name + after[: at + 1]
        return name

    def names_in_condition(self, branch: int) -> set[str]:
        return _names_in(self.condition(branch) + b" " + self.macro_use(branch))

    def names_assigned(self, function: int) -> set[str]:
        """Those on either side of its assignments."""
        return _names_in(b" ".join(_ASSIGNMENT.findall(self._body(function))))

    def by_symbol(self, symbol: str) -> int | None:
        # A constructor has one body, which is counted under the name of its base-object variant.
        return self._symbols.get(symbol, self._symbols.get(re.sub(r"C1(?=[EI])", "C2", symbol)))

    def function_of(self, branch: int) -> int:
        return int(self.index.branches["function"][branch])

    def branches_of(self, function: int) -> range:
        return range(self._first_branch[function], self._first_branch[function + 1])

    def cases_with(self, branch: int) -> range:
        """The run of `case` labels that this branch is one of; empty for any other branch."""
        every = self.branches_of(self.function_of(branch))
        if not self._is_case(branch):
            return range(0)
        before = takewhile(self._is_case, range(branch, every.start - 1, -1))
        after = takewhile(self._is_case, range(branch, every.stop))
        return range(min(before), max(after) + 1)

    def blocked_sides(self, function: int) -> dict[int, int]:
        """The sides never taken of branches that were reached, each with the number of uncovered sides behind it."""
        branches = self.branches_of(function)
        taken = self.taken[2 * branches.start : 2 * branches.stop].reshape(-1, 2)
        table = self.index.branches[branches.start : branches.stop]
        blocked = [(branch, side) for branch, side in np.argwhere(~taken & taken[:, ::-1]).tolist()]
        if not blocked:
            return {}
        starts = table["site"][:, 0].astype(np.int64) << 32 | table["site"][:, 1]
        by_count = defaultdict(list)
        for branch, side in blocked:
            by_count[int(table["runs"][branch, side])].append((branch, side))
        behind = dict.fromkeys(blocked, 1)
        unreached = ~taken.any(axis=1)
        file = int(self.index.functions["file"][function])
        for span, runs in self._dead_stretches(function):
            start, end = span.line << 32 | span.column, span.end_line << 32 | span.end_column
            # Code that runs exactly as often as a side is taken is behind that side. Other code is put down to
            # the blocked branch just before it.
            before = [(starts[branch], branch, side) for branch, side in blocked if starts[branch] <= start]
            guards = by_count.get(runs) or ([max(before)[1:]] if before else [])
            inside = 2 * int((unreached & (starts >= start) & (starts <= end)).sum())
            called = self.unentered_behind(self._functions_called(_names_in(self.text(file, span))))
            for guard in guards:
                behind[guard] += inside + called
        return {2 * (branches.start + branch) + side: amount for (branch, side), amount in behind.items()}

    def unentered_behind(self, functions: Iterable[int]) -> int:
        """The sides in those of the functions that were never entered, and in such functions that they call."""
        return sum(self.missing[found] for found, _ in self.calls_from(functions, lambda one: not self.entered[one]))

    def calls_from(self, functions: Iterable[int], follow: Callable[[int], bool]) -> Iterator[tuple[int, int]]:
        """The functions that these lead to, themselves included, with their distances."""

        def walk() -> Iterator[tuple[int, int]]:
            seen = set(functions)
            queue = deque((function, 0) for function in seen)
            while queue:
                function, distance = queue.popleft()
                if follow(function):
                    yield function, distance
                    queue.extend((callee, distance + 1) for callee in self._callees(function) - seen)
                    seen |= self._callees(function)

        return islice(walk(), MOST_FUNCTIONS_FOLLOWED)

    def _dead_stretches(self, function: int) -> Iterator[tuple[Span, int]]:
        """Runs of regions that never ran, each with the encoded count of its first."""
        first, last = self._first_region[function : function + 2]
        table = self.index.regions[first:last]
        spans = [Span(*span) for span in table["span"].tolist()]
        regions = zip(spans, table["runs"].tolist(), self.ran[first:last].tolist(), strict=True)
        for ran, group in groupby(regions, key=lambda region: region[2]):
            stretch: tuple[Span, int] | None = None
            for span, runs, _ in () if ran else group:
                if stretch and self._starts_a_case(function, span) and span[:2] >= stretch[0][2:]:
                    yield stretch
                    stretch = None
                if stretch:
                    stretch = Span(*stretch[0][:2], *max(stretch[0][2:], span[2:])), stretch[1]
                else:
                    stretch = span, runs
            if stretch:
                yield stretch

    def _starts_a_case(self, function: int, span: Span) -> bool:
        opening = span.line, span.column, span.line, span.column + 7
        return self.text(int(self.index.functions["file"][function]), opening).startswith((b"case ", b"default"))

    def _body(self, function: int) -> bytes:
        entry = self.index.functions[function]
        return self.text(int(entry["file"]), entry["span"].tolist())

    def _find_callees(self, function: int) -> set[int]:
        return self._functions_called(_names_in(self._body(function)))

    def _functions_called(self, names: set[str]) -> set[int]:
        return {function for name in names for function in self.named.get(name, ())}

    def _read_lines(self, file: int) -> list[bytes]:
        path = self.measurement.folder.root / self.index.files[file]
        return list(path.read_bytes().splitlines()) if path.is_file() else []


def _names_in(code: bytes) -> set[str]:
    return {name.decode() for name in set(_IDENTIFIER.findall(code)) if name}


def short_name(name: str) -> str:
    """Without its scopes and template arguments."""
    while (plain := re.sub(r"<[^<>]*>", "", name)) != name:
        name = plain
    return name.rpartition("::")[2]
