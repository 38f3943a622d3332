"""What a fuzz task does next: a pure function of its state.

Steps leave work `due`, and the route picks among it. So the crash loop can cut into the coverage loop anywhere,
and one `build` serves every change that was made before it.
"""

from workflow.fuzz import budget, model_loop
from workflow.fuzz.rounds import may_fuzz_again, will_fuzz_again
from workflow.fuzz.state import FuzzState, Step

# Each list is in order of precedence. Suspects are judged before any harness changes under them.
JUDGING: list[Step] = ["crash-analysis", "re-run", "re-build", "crash-triage"]
PREPARING: list[Step] = ["init", "analysis", "fix-harness", "plan", "synthesize", "build", "probe"]
BESIDE_FIRST_ROUND: list[Step] = ["build", "probe"]  # what a hurried first build left, which the probe needs
IMPROVING: list[Step] = ["improve-harness", "per-input-replay", "coverage-analysis"]

MAX_TAKEN_PER_ROUND = 3
MAX_CONSULTS_PER_ROUND = 12  # a plan, its harness and their repairs take a turn each


def next_step(state: FuzzState) -> Step | None:
    """None ends the task."""
    if state.error or state.finished:
        return None
    beside = budget.fuzzes_beside_other_stages(state)
    chore = _next_chore(state)
    if state.round:
        opening = next((step for step in BESIDE_FIRST_ROUND if _is_open(state, step)), None)
        if state.result.rounds == 1 and opening and will_fuzz_again(state):
            return opening
        overdue = state.elapsed_seconds >= state.round.started + state.round.wall_seconds
        if overdue or state.round.ended:
            return "join-run"
        return chore if chore and beside else "watch" if state.thinking else "join-run"
    if chore is None and _waits_for_model(state):
        return "hear"
    if state.ready and will_fuzz_again(state):
        repairing = "run" in state.setbacks
        if chore is None or state.result.rounds == 0 or (beside and not repairing):
            return "run"
    return chore or ("last-questions" if model_loop.has_last_questions(state) else "report")


def _waits_for_model(state: FuzzState) -> bool:
    """Only where the cores have nothing better to do."""
    if not state.thinking or not may_fuzz_again(state):
        return False
    return state.thinking == "awaited" or not state.ready or not will_fuzz_again(state)


def _next_chore(state: FuzzState) -> Step | None:
    steps = list(JUDGING) if budget.time_before_report(state) > 0 else []
    if steps and state.crashes.new:
        steps.insert(0, "probe")  # even with no round to come: it tells a caller's mistake from a bug
    if will_fuzz_again(state):
        steps += PREPARING
        # Coverage says little about harnesses that have not had a round yet.
        steps += [] if state.untried and not state.round else IMPROVING
    elif steps:
        steps.append("fix-harness")  # so that the harnesses which users take away do not repeat a known mistake
    # Last, so that a model is asked only about what our own means have left.
    if may_fuzz_again(state) and not state.thinking and (state.answers or not _can_wait_a_round(state)):
        steps.append("consult")
    return next((step for step in steps if _is_open(state, step)), None)


def _can_wait_a_round(state: FuzzState) -> bool:
    """For new harnesses to show what they reach, with a round still to come in which a model's work can be used."""
    return state.untried and not state.round and state.result.rounds + 1 < budget.planned_rounds(state)


def _is_open(state: FuzzState, step: Step) -> bool:
    most = MAX_CONSULTS_PER_ROUND if step == "consult" else MAX_TAKEN_PER_ROUND
    return step in state.due and step not in state.retired and state.taken.get(step, 0) < most
