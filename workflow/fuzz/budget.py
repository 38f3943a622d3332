"""How a task's time and CPU are divided among rounds and stages. A budget of 0 is unlimited."""

import math

from workflow.fuzz.state import FuzzState

FIRST_ROUND_SHARE = 0.2
LONGEST_FIRST_ROUND = 60.0
LONGEST_ROUND = 3600.0
SHORTEST_ROUND = 2.0
ROUND_GROWTH = 1.4
# Stages need a deadline even when the task has none.
LONGEST_LIBRARY_BUILD = 4 * 3600.0
LONGEST_STAGE = 1800.0
SHORTEST_STAGE = 1.0
SHORTEST_REPORT = 20.0
SLOW_MACHINE = 4  # wall seconds for a second of fuzzing on each core, with the stages between rounds
SHORTEST_SPARE_TIME = 60.0


def time_left(state: FuzzState) -> float:
    return (state.spec.total_time_budget or math.inf) - state.elapsed_seconds


def cpu_left(state: FuzzState) -> float:
    return (state.spec.fuzz_cpu_budget or math.inf) - state.cpu_charged


def is_unlimited(state: FuzzState) -> bool:
    return not state.spec.total_time_budget and not state.spec.fuzz_cpu_budget


def time_before_report(state: FuzzState) -> float:
    total = state.spec.total_time_budget
    return time_left(state) - min(0.1 * total, 4 + 0.005 * total, 120)


def time_to_fuzz(state: FuzzState) -> float:
    """What is left once time is kept back to judge the last round's crashes, and to report."""
    total = state.spec.total_time_budget
    return time_before_report(state) - min(0.2 * total, 10 + 0.01 * total, 300)


def allows_round(state: FuzzState) -> bool:
    if state.result.rounds == 0:
        return time_left(state) > 0  # a slow build does not cost the task its only round
    return time_to_fuzz(state) >= SHORTEST_ROUND and cpu_left(state) >= SHORTEST_ROUND / 2


def fuzzes_beside_other_stages(state: FuzzState) -> bool:
    """Idle cores are the waste when the clock ends the task. When CPU does, it is saved for improved harnesses."""
    if state.spec.stop_on_first:
        return False
    return not state.spec.fuzz_cpu_budget or (state.cores > 0 and cpu_left(state) > state.cores * time_left(state))


def spare_time(state: FuzzState) -> float:
    """What a task that CPU will end can spend on waiting, and still use all its CPU on a slow machine. Mostly 0."""
    if not state.spec.fuzz_cpu_budget or state.round:
        return 0
    spare = time_to_fuzz(state) - SLOW_MACHINE * cpu_left(state) / max(state.cores, 1)
    return spare if spare >= SHORTEST_SPARE_TIME else 0


def planned_rounds(state: FuzzState) -> int:
    """Two for 10 seconds, four for a minute, six for ten minutes, eight for an hour."""
    budget = min(state.spec.total_time_budget or math.inf, state.spec.fuzz_cpu_budget or math.inf, 10**6)
    return max(2, round(1 + math.log(max(budget, 4) / 4, 2.5)))


def round_size(state: FuzzState) -> tuple[float, float | None]:
    """The next round's wall and CPU seconds."""
    wall_left = max(time_to_fuzz(state), min(time_left(state) / 2, SHORTEST_ROUND))
    wall = min(_share(state, wall_left), state.spec.run_time_budget or LONGEST_ROUND)
    if not (total := state.spec.fuzz_cpu_budget):
        return wall, None
    # Slow seeds may have overrun their share, and that must not cost the task its only round.
    least = 0 if state.result.rounds else min(total, SHORTEST_ROUND) / 2
    return wall, _share(state, max(cpu_left(state), least))


def _share(state: FuzzState, left: float) -> float:
    """Rounds grow: early ones show soon what to repair, and late ones disturb the fuzzers least."""
    done = state.result.rounds
    if done == 0:
        share = min(left * FIRST_ROUND_SHARE, LONGEST_FIRST_ROUND)
    elif math.isinf(left):
        share = LONGEST_FIRST_ROUND * ROUND_GROWTH ** min(done, 20)
    elif state.settled:
        share = left
    else:
        share = left / sum(ROUND_GROWTH**later for later in range(max(1, planned_rounds(state) - done)))
    share = max(share, SHORTEST_ROUND)
    return share if left - share >= SHORTEST_ROUND else left


def cpu_for_seeds(state: FuzzState, share: float) -> float:
    """What a stage other than `run` may spend on executing inputs."""
    unpromised = cpu_left(state) - (state.round.cpu_seconds or 0 if state.round else 0)
    return max(0, share * unpromised)


def stage_seconds(state: FuzzState, share: float = 1, longest: float = LONGEST_STAGE) -> float:
    return max(SHORTEST_STAGE, min(time_before_report(state) * share, longest))


def report_seconds(state: FuzzState) -> float:
    """An overrun here is better than a task's results lost."""
    return max(SHORTEST_REPORT, min(time_left(state), LONGEST_STAGE))
