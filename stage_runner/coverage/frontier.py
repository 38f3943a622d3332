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


def _nearest_inputs(measurement: Measurement, blocked: list[int]) -> list[list[NearInput]]:
    """For each side, the smallest inputs still in a corpus that took the branch's other side."""
    sides = np.array(blocked, np.int64) ^ 1
    smallest: list[list[tuple[int, str, str]]] = [[] for _ in sides]
    to_beat = np.full(len(sides), np.inf)
    for harness, subject in measurement.subjects.items():
        present = set(input_names(measurement.folder.corpus(harness)))
        for batch in subject.store.batches():
            names, sizes = batch.names.tolist(), batch.sizes.tolist()
            order = [row for row in np.argsort(batch.sizes, kind="stable").tolist() if names[row] in present]
            better = batch.took(sides)[order].T & (batch.sizes[order] < to_beat[:, None])
            for column in np.flatnonzero(better.any(axis=1)).tolist():
                rows = [order[rank] for rank in np.flatnonzero(better[column])[:NEAREST_INPUTS]]
                found = sorted(smallest[column] + [(sizes[row], harness, names[row]) for row in rows])
                smallest[column] = found[:NEAREST_INPUTS]
                if len(found) >= NEAREST_INPUTS:
                    to_beat[column] = smallest[column][-1][0]
    return [[NearInput(harness=harness, name=name, size=size) for size, harness, name in near] for near in smallest]


def _blocked_branch(gaps: Gaps, side: int, behind: int, nearest: list[NearInput]) -> BlockedBranch:
    function, site = gaps.function_of(side // 2), gaps.index.branches["site"][side // 2].tolist()
    # A condition inside a system header's macro, such as `assert`, has no text of its own.
    condition = _one_line(gaps.condition(side // 2)) or _one_line(gaps.code_from(side // 2, lines=1))
    macro = _one_line(gaps.macro_use(side // 2))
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


def _public_functions(gaps: Gaps) -> list[tuple[Function, int]]:
    declared = load_or_empty(gaps.measurement.folder.analysis_context, Api).functions
    return [(function, number) for function in declared if (number := gaps.by_symbol(function.symbol)) is not None]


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
