"""What a fuzz task does next: a pure function of its state.

Steps leave work `due`, and the route picks among it. So the crash loop can cut into the coverage loop anywhere,
and one `build` serves every change that was made before it.
"""

from workflow.fuzz import budget
from workflow.fuzz.rounds import MAX_PLATEAUS
from workflow.fuzz.state import FuzzState, Step

# Each list is in order of precedence. Suspects are judged before any harness changes under them.
JUDGING: list[Step] = ["crash-analysis", "re-run", "re-build", "crash-triage"]
PREPARING: list[Step] = ["init", "analysis", "fix-harness", "plan", "synthesize", "build", "probe"]
IMPROVING: list[Step] = ["improve-harness", "per-input-replay", "coverage-analysis"]

MAX_TAKEN_PER_ROUND = 3
MAX_UNLIMITED_ROUNDS = 1000


def next_step(state: FuzzState) -> Step | None:
    """None ends the task."""
    if state.error or state.finished:
        return None
    beside = budget.fuzzes_beside_other_stages(state)
    chore = _next_chore(state)
    if state.round:
        if state.result.rounds == 1 and _is_open(state, "probe") and _will_fuzz_again(state):
            return "probe"
        overdue = state.elapsed_seconds >= state.round.started + state.round.wall_seconds
        return chore if chore and beside and not overdue else "join-run"
    if state.ready and _will_fuzz_again(state):
        repairing = "run" in state.setbacks
        if chore is None or state.result.rounds == 0 or (beside and not repairing):
            return "run"
    return chore or "report"


def _next_chore(state: FuzzState) -> Step | None:
    steps = list(JUDGING) if budget.time_before_report(state) > 0 else []
    if _will_fuzz_again(state):
        steps += PREPARING
        # Coverage says little about harnesses that have not had a round yet.
        steps += [] if state.untried and not state.round else IMPROVING
    elif steps:
        steps.append("fix-harness")  # so that the harnesses which users take away do not repeat a known mistake
    return next((step for step in steps if _is_open(state, step)), None)


def _is_open(state: FuzzState, step: Step) -> bool:
    return step in state.due and step not in state.retired and state.taken.get(step, 0) < MAX_TAKEN_PER_ROUND


def _will_fuzz_again(state: FuzzState) -> bool:
    if "run" in state.retired or (state.spec.stop_on_first and state.found_real_bug):
        return False
    if budget.is_unlimited(state):
        return not state.settled and state.plateaus <= MAX_PLATEAUS and state.result.rounds < MAX_UNLIMITED_ROUNDS
    return budget.allows_round(state)
