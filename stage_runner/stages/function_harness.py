"""`function-harness`: write harnesses for the function, repair and audition them, and choose one."""

from stage_runner.context import StageContext
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.function import WritingOutput
from stage_runner.contracts.harnesses import HarnessIndex
from stage_runner.contracts.models import Consulting
from stage_runner.crashes.store import CrashFolder
from stage_runner.documents import load_or_empty
from stage_runner.function import trials
from stage_runner.function.journal import Journal
from stage_runner.function.setting import Arrangement
from stage_runner.function.study import Study
from stage_runner.function.workshop import Workshop


def run(context: StageContext, params: Consulting) -> WritingOutput:
    journal = Journal(context.folder.root)
    spec, questions = journal.spec, 0
    try:
        questions = _write(context, params, journal)
    except ProblemError as failure:
        if failure.problem.code != "no_harness":
            raise
        spec.problem = failure.problem
    finally:
        trials.select(context, spec.harness)
        journal.save()
    return WritingOutput(
        ready=spec.harness is not None,
        executions=spec.executions,
        fuzz_cpu_seconds=spec.fuzz_cpu_seconds,
        first_execution_at=spec.first_execution_at,
        crashed=bool(CrashFolder.all(context.folder)),
        questions=questions,
    )


def _write(context: StageContext, params: Consulting, journal: Journal) -> int:
    spec, questions = journal.spec, 0
    assert spec.function
    if spec.setting is None:
        Arrangement(context, Study.at(context, spec.function, None), journal).arrange()
        journal.save()
    workshop = Workshop(context, journal)
    if params.answers is None:
        spec.attempts = []  # of a try that was killed
        workshop.try_own()
    if params.may_ask or params.answers:
        from stage_runner.function.proposals import consult

        questions = consult(workshop, params)
    if best := workshop.best():
        harnesses = load_or_empty(context.folder.harness_index, HarnessIndex).harnesses
        chosen = next(each for each in harnesses if each.name == best.harness)
        spec.harness, spec.source, spec.flags = chosen.name, chosen.source, chosen.flags
    return questions
