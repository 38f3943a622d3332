from types import SimpleNamespace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from stage_runner.coverage.minimising import keepers
from stage_runner.coverage.replaying import Status
from stage_runner.coverage.store import Batch

SIDES = 20
inputs = st.tuples(st.frozensets(st.integers(0, SIDES - 1)), st.integers(0, 5), st.sampled_from(Status))


def subject(name, batches):
    def batch(number, rows):
        return Batch(
            names=np.array([f"{number} {at}" for at in range(len(rows))]),
            sizes=np.array([size for _, size, _ in rows]),
            statuses=np.array([status for _, _, status in rows]),
            microseconds=np.zeros(len(rows)),
            sides=np.array([np.packbits([side in sides for side in range(SIDES)]) for sides, _, _ in rows]),
        )

    store = SimpleNamespace(batches=lambda: [batch(*each) for each in enumerate(batches)])
    return SimpleNamespace(harness=SimpleNamespace(name=name), store=store)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.dictionaries(st.sampled_from("abc"), st.lists(st.lists(inputs, min_size=1, max_size=6), max_size=3)))
def test_what_is_kept_ran_cleanly_and_covers_all_that_clean_inputs_cover(harnesses):
    clean = {
        name: {
            f"{number} {at}": sides
            for number, rows in enumerate(batches)
            for at, (sides, _, status) in enumerate(rows)
            if status == Status.FINISHED
        }
        for name, batches in harnesses.items()
    }
    covered = set()
    for name, names in keepers(subject(*each) for each in harnesses.items()).items():
        own = set().union(*(clean[name][each] for each in names))
        assert own - covered
        assert len(names) <= len(own)
        covered |= own
    assert covered == set().union(*(sides for each in clean.values() for sides in each.values()))
