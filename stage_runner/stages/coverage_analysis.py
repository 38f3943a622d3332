"""`coverage-analysis`: measure the round, and decide whether to run on, improve, plan again or stop."""

from stage_runner.context import StageContext
from stage_runner.contracts.coverage import (
    CoverageAnalysisOutput,
    CoverageAnalysisParams,
    CoverageHistory,
    RoundReview,
)
from stage_runner.coverage.deciding import decide
from stage_runner.coverage.measurement import Measurement
from stage_runner.documents import load_or_empty, save


def run(context: StageContext, params: CoverageAnalysisParams) -> CoverageAnalysisOutput:
    measurement = Measurement.for_stage(context, is_final=False)
    totals = measurement.totals()
    history = load_or_empty(context.folder.coverage_history, CoverageHistory)
    history.rounds = [review for review in history.rounds if review.round < params.round]
    decision = decide(history, totals.branches, params.budget_left)
    history.rounds.append(RoundReview(round=params.round, branches=totals.branches.covered, decision=decision))
    save(context.folder.coverage_history, history)
    return CoverageAnalysisOutput(
        coverage=totals, decision=decision, library_cpu_seconds=measurement.library_cpu_seconds
    )
