"""`improve-harness`: act on the frontier with seeds and words, and say if the harnesses themselves are the limit."""

from stage_runner.context import StageContext
from stage_runner.contracts.coverage import CoverageHistory, Frontier, Improvement, ImproveOutput, ImproveParams
from stage_runner.coverage.deciding import harnesses_are_the_limit
from stage_runner.coverage.improving import Improver
from stage_runner.coverage.measurement import Measurement
from stage_runner.coverage.trials import Trials
from stage_runner.documents import load, load_or_empty, save


def run(context: StageContext, params: ImproveParams) -> ImproveOutput:
    folder = context.folder
    trials = Trials(Measurement.for_stage(context, is_final=False), params.cpu_seconds)
    before = trials.branches_covered
    frontier = load(folder.frontier, Frontier)
    history = load_or_empty(folder.coverage_history, CoverageHistory)
    history.improvements = [earlier for earlier in history.improvements if earlier.attempt < context.request.attempt]

    improver = Improver(trials, frontier, history)
    improver.add_written_seeds()
    improver.add_reencoded_seeds()
    improver.add_wanted_calls()
    words = improver.aim_at_blocked_branches()

    after = trials.branches_covered
    history.improvements.append(
        Improvement(
            attempt=context.request.attempt,
            branches_before=before,
            branches_after=after,
            candidates=trials.executions,
            seeds=dict(+trials.seeds),
            words=words,
        )
    )
    save(folder.coverage_history, history)
    return ImproveOutput(
        next="plan" if after == before and harnesses_are_the_limit(frontier) else "run",
        branches_gained=after - before,
        executions=trials.executions,
        fuzz_cpu_seconds=trials.cpu_seconds,
    )
