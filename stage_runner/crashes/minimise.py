"""Shrinking an input by deleting ever smaller pieces of it."""

from collections.abc import Callable

from stage_runner.synthesis.counterfactual import Screen

BATCH = 64
LARGEST_RECORD = 6
SMALL_INPUT = 128
BATCH_BYTES = 4 << 20


def minimise(data: bytes, screen: Screen, can_go_on: Callable[[], bool], finest: int = 1) -> bytes:
    """The result is `data` itself, or an input that `screen` found to be the same bug."""
    size = max(1, len(data) // 2)
    while data and size >= finest and can_go_on():
        shorter = _delete_pieces(data, size, size, screen, can_go_on)
        if size == 1 and shorter == data:
            break
        data, size = shorter, max(1, min(size, len(shorter)) // 2)
    # Halving misses a small record that lies across its cuts.
    for size in range(LARGEST_RECORD, 1, -1) if finest == 1 and len(data) <= SMALL_INPUT else ():
        data = _delete_pieces(data, size, 1, screen, can_go_on)
    return data


def _delete_pieces(data: bytes, size: int, step: int, screen: Screen, can_go_on: Callable[[], bool]) -> bytes:
    """One pass, from the end: a parser seldom reads what follows its fault."""
    end = len(data)
    while end > 0 and can_go_on():
        stops = range(end, 0, -step)[: max(1, min(BATCH, BATCH_BYTES // len(data)))]
        batch = [data[: max(0, stop - size)] + data[stop:] for stop in stops]
        answers = screen(batch) or [False] * len(batch)
        last = len(answers) - 1
        data, end = (batch[last], stops[last] - size) if answers[last] else (data, stops[last] - step)
    return data
