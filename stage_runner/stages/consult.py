"""`consult`: put a model's answers through the gates, and pose its next questions."""

from contextlib import suppress

from stage_runner.consulting.questions import pose
from stage_runner.context import StageContext
from stage_runner.contracts.proposals import ConsultOutput, ConsultParams
from stage_runner.crashes.replay import OutOfTimeError
from stage_runner.proposals import coverage, crashes
from stage_runner.proposals.desk import Desk
from stage_runner.proposals.harnesses import HarnessGate


def run(context: StageContext, params: ConsultParams) -> ConsultOutput:
    desk = Desk(context, params)
    crashes.judge_opinions(desk)
    # Seeds first: a harness is not worth its share of the CPU for a branch that a seed can open.
    coverage.judge_seeds(desk)
    with suppress(OutOfTimeError):
        HarnessGate(desk).judge_answers()
    coverage.judge_plans(desk)

    crashes.deal_with_faulty_harnesses(desk)
    if params.may_ask:
        crashes.ask_about_crashes(desk)
    if params.may_ask and not params.closing:
        coverage.ask_about_coverage(desk)
    desk.save_ledger()
    output = ConsultOutput(questions=pose(context, desk.questions), ready=len(desk.index.ready), improved=desk.improved)
    if desk.has_measured:
        output.executions, output.fuzz_cpu_seconds = desk.trials.executions, desk.trials.cpu_seconds
    return output
