"""The edge of what is covered: branches that went only one way, and public functions that were never reached."""

import os
import re
from collections import defaultdict

import numpy as np

from stage_runner.contracts.api import Api, Function
from stage_runner.contracts.coverage import (
    BlockedBranch,
    Frontier,
    FunctionCoverage,
    NearInput,
    Ratio,
    UnreachedFunction,
)
from stage_runner.contracts.plan import Targets
from stage_runner.coverage.gaps import Gaps
from stage_runner.coverage.index import linker_name
from stage_runner.coverage.measurement import Measurement
from stage_runner.documents import load_or_empty, save
from stage_runner.seeds.corpus import input_names

MOST_BLOCKED = 3000
NEAREST_INPUTS = 3
LONGEST_CONDITION = 200

_NULL = r"(?:NULL|nullptr)"
_IS_NULL = re.compile(rf"[\s(]*(?:!\s*[\w.>-]+|.*==\s*{_NULL}|{_NULL}\s*==.*)[\s)]*")
_IS_NOT_NULL = re.compile(rf"[\s(]*(?:.*!=\s*{_NULL}|{_NULL}\s*!=.*)[\s)]*")
_CANNOT_FAIL = re.compile(r"(?i)assert|alloc\w*\s*\(")


def write_frontier(measurement: Measurement) -> Frontier:
    gaps = Gaps(measurement)
    behind = {side: amount for function in gaps.functions for side, amount in gaps.blocked_sides(function).items()}
    sides = sorted(behind, key=lambda side: -behind[side])[:MOST_BLOCKED]
    nearest = _nearest_inputs(measurement, sides)
    blocked = [_blocked_branch(gaps, side, behind[side], near) for side, near in zip(sides, nearest, strict=True)]
    public = _public_functions(gaps)
    frontier = Frontier(
        totals=gaps.totals,
        blocked_total=len(behind),
        blocked=sorted(blocked, key=lambda branch: (-branch.behind, branch.is_defensive)),
        unreached=_unreached(gaps, public),
        functions=[_function_coverage(gaps, one) for one in sorted(gaps.functions, key=lambda f: -gaps.missing[f])],
        wanted_calls=_wanted_calls(gaps, public),
    )
    save(measurement.folder.frontier, frontier)
    return frontier


def _nearest_inputs(measurement: Measurement, sides: list[int]) -> list[list[NearInput]]:
    """For each side, the smallest inputs still in a corpus that took the branch's other side."""
    others = np.array(sides, np.int64) ^ 1
    nearest: list[list[tuple[int, str, str]]] = [[] for _ in sides]
    for harness, subject in measurement.subjects.items():
        present = set(input_names(measurement.folder.corpus(harness)))
        for batch in subject.store.batches():
            names, sizes = batch.names.tolist(), batch.sizes.tolist()
            order = [row for row in np.argsort(batch.sizes, kind="stable").tolist() if names[row] in present]
            took = np.ascontiguousarray(batch.took(others)[order].T)
            for column in np.flatnonzero(took.any(axis=1)).tolist():
                rows = [order[rank] for rank in np.flatnonzero(took[column])[:NEAREST_INPUTS]]
                found = nearest[column] + [(sizes[row], harness, names[row]) for row in rows]
                nearest[column] = sorted(found)[:NEAREST_INPUTS]
    return [[NearInput(harness=harness, name=name, size=size) for size, harness, name in near] for near in nearest]


def _blocked_branch(gaps: Gaps, side: int, behind: int, nearest: list[NearInput]) -> BlockedBranch:
    branch = gaps.index.branches[side // 2]
    function, site, span = int(branch["function"]), branch["site"].tolist(), branch["span"].tolist()
    condition = _one_line(gaps.text(int(branch["file"]), span))
    macro = _one_line(macro_use(gaps, side // 2))
    missing = side % 2 == 0
    guards_null = (_IS_NULL if missing else _IS_NOT_NULL).fullmatch(condition)
    return BlockedBranch(
        id=side,
        function=gaps.index.names[function],
        file=_file_of(gaps, function),
        line=site[0],
        column=site[1],
        condition=condition,
        macro=macro,
        missing=missing,
        behind=behind,
        is_defensive=bool(guards_null or _CANNOT_FAIL.search(f"{macro} {condition}")),
        nearest=nearest,
    )


def macro_use(gaps: Gaps, number: int) -> bytes:
    """The use of the macro that holds a branch, with its arguments; nothing for a branch outside macros."""
    branch = gaps.index.branches[number]
    _, _, end_line, end_column = site = branch["site"].tolist()
    if site == branch["span"].tolist():
        return b""
    file = int(gaps.index.functions["file"][branch["function"]])
    name, after = gaps.text(file, site), gaps.text(file, (end_line, end_column, end_line + 4, 1))
    depth = 0
    for at, byte in enumerate(after if after.startswith(b"(") else b""):
        depth += (byte == ord("(")) - (byte == ord(")"))
        if depth == 0:
            return name + after[: at + 1]
    return name


def _public_functions(gaps: Gaps) -> list[tuple[Function, int]]:
    index = gaps.index
    best = {int(index.functions["group"][function]): function for function in gaps.functions}
    groups = dict(zip(map(linker_name, index.symbols), index.functions["group"].tolist(), strict=True))
    # A constructor has one body, which is counted under the name of its base-object variant.
    return [
        (function, best[groups[symbol]])
        for function in load_or_empty(gaps.measurement.folder.analysis_context, Api).functions
        if (symbol := function.symbol) in groups or (symbol := re.sub(r"C1(?=[EI])", "C2", symbol)) in groups
    ]


def _unreached(gaps: Gaps, public: list[tuple[Function, int]]) -> list[UnreachedFunction]:
    measurement = gaps.measurement
    targets = load_or_empty(measurement.folder.targets, Targets).targets
    left_out = {target.symbol: target.left_out for target in targets}
    callers = {target: name for name, subject in measurement.subjects.items() for target in subject.harness.targets}

    def reason(function: Function) -> str:
        if caller := callers.get(function.name) or callers.get(function.symbol):
            return f"{caller} can call it, but no input has done so yet"
        return left_out.get(function.symbol) or "no harness calls it"

    unreached = [
        UnreachedFunction(
            name=function.name,
            file=_file_of(gaps, number),
            line=int(gaps.index.functions["span"][number, 0]),
            behind=gaps.unentered_behind([number]),
            reason=reason(function),
        )
        for function, number in public
        if not gaps.entered[number]
    ]
    return sorted(unreached, key=lambda function: -function.behind)


def _wanted_calls(gaps: Gaps, public: list[tuple[Function, int]]) -> dict[str, float]:
    """Each function's uncovered branches are shared among the public functions that lead to it, the nearest most."""
    claims: dict[int, list[tuple[str, float]]] = defaultdict(list)
    for function, number in public:
        for callee, distance in gaps.calls_from([number], lambda _: True):
            claims[callee].append((function.name, 0.5**distance))
    shares = {function.name: 0.0 for function, _ in public}
    for callee, claimants in claims.items():
        whole = sum(claim for _, claim in claimants)
        for name, claim in claimants:
            shares[name] += gaps.missing[callee] * claim / whole
    most = max(shares.values(), default=0) or 1
    return {name: round(shares[name] / most, 3) for name in sorted(shares, key=lambda name: -shares[name])}


def _function_coverage(gaps: Gaps, function: int) -> FunctionCoverage:
    return FunctionCoverage(
        name=gaps.index.names[function],
        file=_file_of(gaps, function),
        line=int(gaps.index.functions["span"][function, 0]),
        entered=gaps.entered[function],
        branches=Ratio(covered=gaps.covered[function], total=gaps.covered[function] + gaps.missing[function]),
    )


def _file_of(gaps: Gaps, function: int) -> str:
    file = gaps.index.files[gaps.index.functions["file"][function]]
    return gaps.measurement.repository_path(os.fsencode(file).decode(errors="replace"))


def _one_line(code: bytes) -> str:
    return " ".join(code.replace(b"\\\n", b" ").decode(errors="replace").split())[:LONGEST_CONDITION]
