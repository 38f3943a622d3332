"""How CPU is shared out, against harnesses with made-up yields."""

import math

from hypothesis import given, settings
from hypothesis import strategies as st

from stage_runner.fuzzing.prospects import Prospect
from stage_runner.fuzzing.status import Usage


def share_out(yields, seconds):
    """Each yield gives a harness's total gain after so many CPU seconds."""
    prospects = [Prospect() for _ in yields]
    while sum(prospect.cpu_seconds for prospect in prospects) < seconds:
        prospect, total = max(zip(prospects, yields, strict=True), key=lambda pair: pair[0].rate(1))
        start, end = prospect.cpu_seconds, prospect.cpu_seconds + prospect.slice_seconds
        prospect.record(Usage(end - start, 0, total(end) - total(start)), loading=False)
    return [prospect.cpu_seconds for prospect in prospects]


def thinning(scale):
    return lambda seconds: scale * math.log1p(10 * seconds)


@settings(max_examples=25)
@given(st.lists(st.sampled_from([0, 5, 50, 500]), min_size=2, max_size=20))
def test_every_harness_is_tried_and_the_whole_gains_nearly_what_the_best_split_would(scales):
    spent = share_out([thinning(scale) for scale in scales], 60)
    assert min(spent) > 0
    # For logarithmic yields, time in proportion to the scale is all but the best split. Doubt costs a few finds.
    best = sum(thinning(scale)(60 * scale / (sum(scales) or 1)) for scale in scales)
    assert sum(thinning(scale)(seconds) for scale, seconds in zip(scales, spent, strict=True)) >= 0.97 * best - 10


def test_a_harness_that_starts_to_gain_late_is_noticed():
    late, early = share_out([lambda seconds: 30 * max(0, seconds - 1), thinning(20)], 60)
    assert late > 3 * early
