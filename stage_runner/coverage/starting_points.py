"""Which input to start from for each blocked branch."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import islice

import numpy as np

from stage_runner.contracts.coverage import BlockedBranch
from stage_runner.coverage.aiming import Aim
from stage_runner.coverage.call_map import CallMap
from stage_runner.coverage.measurement import Measurement, Subject
from stage_runner.seeds.corpus import read_input
from stage_runner.synthesis.program import decode

MOST_BRANCHES_SEARCHED = 1000
SEQUENCES_COMPARED = 40
MOST_BATCHES = 20


def starting_points(
    measurement: Measurement, calls: CallMap, blocked: list[BlockedBranch], tries: Counter[int]
) -> Iterator[Aim]:
    """Branches tried least come first. Each gets a near input, another on each try, and a call sequence."""
    blocked = sorted(blocked, key=lambda branch: tries[branch.id])
    sides = [branch.id for branch in blocked[:MOST_BRANCHES_SEARCHED]]
    sequences = [
        dict(_best_sequences(measurement, subject, calls, sides, tries))
        for subject in measurement.subjects.values()
        if subject.harness.shape == "sequence"
    ]
    for branch in blocked:
        aims = [found[branch.id] for found in sequences if branch.id in found]
        if branch.nearest:
            near = branch.nearest[tries[branch.id] % len(branch.nearest)]
            data = read_input(measurement.folder.corpus(near.harness), near.name)
            if data is not None and near.harness in measurement.subjects.keys() - {aim.harness for aim in aims}:
                aims.insert(0, Aim(branch.id, near.harness, data))
        yield from aims


def _best_sequences(
    measurement: Measurement, subject: Subject, calls: CallMap, sides: list[int], tries: Counter[int]
) -> Iterator[tuple[int, Aim]]:
    """The smallest sequence may reach a branch by a route with no object that its setters could work on."""
    harness = subject.harness.name
    others = np.array(sides, np.int64) ^ 1
    batches = [(one.names, one.sizes, one.took(others)) for one in islice(subject.store.batches(), MOST_BATCHES)]
    if not batches:
        return
    names, sizes, took = (np.concatenate(column) for column in zip(*batches, strict=True))
    order = np.argsort(sizes, kind="stable")
    read = cache(lambda row: read_input(measurement.folder.corpus(harness), names[row]) or b"")
    program = cache(lambda row: decode(read(row)))
    fits = cache(lambda call, row: len(calls.places_for(call, program(row))) > 1)
    for side, column in zip(sides, took[order].T, strict=True):
        rows = order[column]
        setters = calls.setters(side // 2)
        # Of many, the smallest and some from across the rest.
        compared = [*rows[:4], *rows[4 :: len(rows) // SEQUENCES_COMPARED + 1]] if setters else rows[:8]
        present = [row for row in compared if read(row)]
        present.sort(key=lambda row: -sum(fits(call, row) / rank for rank, call in enumerate(setters, 1)))
        if present:
            yield side, Aim(side, harness, read(present[tries[side] % len(present)]))
