"""The gate: whether the function's own lines ran, in its own file, in a way that depends on the input."""

from dataclasses import dataclass

import numpy as np

from stage_runner.context import StageContext
from stage_runner.contracts.coverage import Ratio
from stage_runner.contracts.function import Attempt, FunctionPlace, Trial
from stage_runner.coverage.index import BranchIndex, Numbers
from stage_runner.coverage.measurement import Measurement
from stage_runner.coverage.replaying import Execution, Status, replay
from stage_runner.crashes.signature import plain_name
from stage_runner.function.journal import Journal
from stage_runner.seeds.corpus import input_names, read_input
from stage_runner.synthesis.gate import PROBES

MAX_COMPARED = 1500


@dataclass(frozen=True)
class Reach:
    trial: Trial
    branches: Ratio


def reach_of(context: StageContext, journal: Journal, attempt: Attempt) -> Reach:
    assert journal.spec.function
    is_given_input = attempt.author == "analysis" and attempt.route == "direct" and attempt.takes_input
    reach = _measure(context, attempt.harness, journal.spec.function, journal.spec.callees, is_given_input)
    covered = f"{reach.branches.covered} of its {reach.branches.total} branches"
    journal.ran(f"Coverage of {attempt.harness}", f"{reach.trial.status}: {reach.trial.detail} It covers {covered}.")
    return reach


def _measure(
    context: StageContext, harness: str, place: FunctionPlace, callees: list[str], is_given_input: bool
) -> Reach:
    """`is_given_input` where Harrow itself wrote the call, with arguments from the input."""
    measurement = Measurement.for_stage(context)
    if harness not in measurement.subjects:
        return Reach(Trial(status="not_reached", detail="The harness does not build for coverage."), Ratio())
    subject, index = measurement.subjects[harness], measurement.index
    counts = subject.store.counts(index)
    instances = _instances(index, place, f"{measurement.build.tree}/{place.file}")
    entered, covered = index.entered(counts), index.per_function(index.sides_of(counts))
    totals = index.per_function(np.ones(index.sides, bool))
    best = max(instances, key=lambda each: (entered[each], covered[each], totals[each]), default=None)
    branches = Ratio() if best is None else Ratio(covered=int(covered[best]), total=int(totals[best]))
    if best is None or not entered[best]:
        detail = f"No input that ran to its end executed {place.name} in {place.file}."
        return Reach(Trial(status="not_reached", detail=detail), branches)

    corpus = context.folder.corpus(harness)
    inputs = [b"", *PROBES, *(read_input(corpus, name) or b"" for name in input_names(corpus)[:MAX_COMPARED])]
    runs = replay(subject.binary, index, inputs, measurement.seconds_left).executions
    runs = [run for run in runs if run.status == Status.FINISHED]
    own = [_counters(index, run, [best]) for run in runs]
    # The first counter counts the calls. Two inputs that only make more of the same call are alike.
    ways = {tuple(each / each[0]) for each in own if each[0]}
    if len(ways) > 1:
        detail = f"Inputs took {len(ways)} different ways through it."
        return Reach(Trial(status="success", detail=detail, dependence="branches"), branches)

    regions = index.regions_of(counts)[index.regions["function"] == best]
    called = [at for at, name in enumerate(index.names) if plain_name(name) in callees and entered[at] and at != best]
    below = {tuple(_counters(index, run, called) / each[0]) for run, each in zip(runs, own, strict=True) if each[0]}
    if len(below) > 1 and 2 * regions.sum() > len(regions):
        detail = f"It always ran the same way, and inputs took {len(below)} different ways through what it calls."
        return Reach(Trial(status="success", detail=detail, dependence="callees"), branches)
    if is_given_input and not branches.total:
        detail = "It has no branch; it ran, on arguments from the input."
        return Reach(Trial(status="success", detail=detail, dependence="arguments"), branches)
    return Reach(
        Trial(status="input_independent", detail=f"{place.name} ran, but in the same way for every input."), branches
    )


def _instances(index: BranchIndex, place: FunctionPlace, file: str) -> list[int]:
    """A template has several, and so has a static function whose file a harness includes."""
    functions = index.functions
    lines = functions["span"][:, 0]
    inside = (index.files[functions["file"]] == file) & (place.line <= lines) & (lines <= place.end_line)
    name = plain_name(place.name)
    found: list[int] = np.flatnonzero(inside).tolist()
    return [each for each in found if plain_name(index.names[each]).removeprefix("own_") == name.removeprefix("own_")]


def _counters(index: BranchIndex, run: Execution, functions: list[int]) -> Numbers:
    values = np.zeros(index.counters, np.int64)
    np.add.at(values, run.counters, run.values.astype(np.int64))
    spans = index.functions[["first_counter", "counters"]][functions].tolist()
    return np.concatenate([values[:0], *(values[first : first + count] for first, count in spans)])
