"""The fewest harnesses and inputs that keep every branch."""

from collections.abc import Iterable

import numpy as np

from stage_runner.coverage.measurement import Subject
from stage_runner.coverage.replaying import Status
from stage_runner.coverage.store import InputStore


def keepers(subjects: Iterable[Subject]) -> dict[str, list[str]]:
    """The inputs to keep, by harness. The best harness comes first, and one that adds nothing is left out."""
    smallest = {subject.harness.name: _smallest_by_side(subject.store) for subject in subjects}
    chosen: dict[str, list[str]] = {}
    covered: set[int] = set()
    while gains := {name: gain for name, sides in smallest.items() if (gain := len(sides.keys() - covered))}:
        best = max(gains, key=gains.__getitem__)
        chosen[best] = sorted({name for _, name in smallest[best].values()})
        covered.update(smallest[best])
    return chosen


def _smallest_by_side(store: InputStore) -> dict[int, tuple[int, str]]:
    smallest: dict[int, tuple[int, str]] = {}
    for batch in store.batches():
        rows = np.flatnonzero(batch.statuses == Status.FINISHED)
        if not len(rows):
            continue
        rows = rows[np.argsort(batch.sizes[rows], kind="stable")]
        # In order of size, each input is given the sides that no earlier one took.
        seen = np.bitwise_or.accumulate(batch.sides[rows])
        first = seen ^ np.vstack([np.zeros_like(seen[:1]), seen[:-1]])
        for at in np.flatnonzero(first.any(axis=1)):
            candidate = int(batch.sizes[rows[at]]), str(batch.names[rows[at]])
            for side in np.flatnonzero(np.unpackbits(first[at])).tolist():
                smallest[side] = min(smallest.get(side, candidate), candidate)
    return smallest
