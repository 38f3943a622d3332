"""What to do after a round of fuzzing."""

from stage_runner.contracts.coverage import CoverageHistory, Decision, Frontier, Ratio

# Growth in one round, as a share of what is covered, below which fuzzing has stopped gaining.
SLOW_GROWTH = 0.005


def decide(history: CoverageHistory, branches: Ratio, budget_left: bool) -> Decision:
    """`history` has the earlier rounds only. Each remedy is tried once more only after coverage has moved."""
    if not budget_left or branches.covered == branches.total:
        return "stop"
    last = history.improvements[-1] if history.improvements else None
    # Seeds pay most when they come early, so the first round is never just run on.
    if last is None and not _tried(history, "improve", branches):
        return "improve"
    if last and not _tried(history, "improve", branches):
        paid = last.branches_after > last.branches_before * (1 + SLOW_GROWTH / 5)
        frontier_is_new = branches.covered > last.branches_after * (1 + 10 * SLOW_GROWTH)
        if paid or frontier_is_new:
            return "improve"
    if history.rounds and branches.covered > history.rounds[-1].branches * (1 + SLOW_GROWTH):
        return "run"
    if not _tried(history, "improve", branches):
        return "improve"
    return "stop" if _tried(history, "plan", branches) else "plan"


def harnesses_are_the_limit(frontier: Frontier) -> bool:
    """Whether more code lies behind public functions that are never called than behind any blocked branch."""
    behind_calls = max((function.behind for function in frontier.unreached), default=0)
    return behind_calls > max((branch.behind for branch in frontier.blocked if not branch.is_defensive), default=0)


def _tried(history: CoverageHistory, decision: Decision, branches: Ratio) -> bool:
    """Whether that was already decided at about this coverage."""
    return any(
        review.decision == decision and abs(branches.covered - review.branches) <= review.branches * SLOW_GROWTH
        for review in history.rounds
    )
