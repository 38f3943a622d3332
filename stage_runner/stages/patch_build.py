"""`patch-build`: one attempt at one fix: the original, or a model's rewrite of it."""

from skills.rewrite_patch.schema import Answer
from stage_runner.consulting import questions
from stage_runner.context import StageContext
from stage_runner.contracts.base import Problem, ProblemError
from stage_runner.contracts.livepatch import (
    NOT_NEEDED,
    REWRITABLE,
    Attempt,
    LivepatchFolder,
    PatchBuildOutput,
    PatchBuildParams,
)
from stage_runner.contracts.stage import StageProgress
from stage_runner.documents import write_atomically
from stage_runner.livepatch import building, rewriting
from stage_runner.livepatch.kernel.files import Kernel
from stage_runner.livepatch.kernel.index import Index
from stage_runner.livepatch.programs import Programs


def run(context: StageContext, params: PatchBuildParams) -> PatchBuildOutput:
    spec, files = context.request.spec, LivepatchFolder(context.folder.root)
    name, retry, kernel = params.name, len(params.earlier), Kernel.of(context.request.spec, context.folder)
    context.report(StageProgress(message=f"{name}, rewrite {retry}" if retry else name))
    attempt, programs = Attempt(), Programs.within(context.seconds_left, context.request.cores)
    output = PatchBuildOutput(attempt=attempt)
    try:
        if retry:
            answer = questions.answers(context, params, Answer).get(rewriting.question_id(name, retry))
            if answer is None or not answer.edits:
                return PatchBuildOutput(gave_up=answer.explanation if answer else "It gave no usable answer.")
            attempt.explanation = answer.explanation
            patch = rewriting.patch_from(answer, kernel.source)
            if any(each.patch and (files.root / each.patch).read_text() == patch for each in params.earlier[1:]):
                return PatchBuildOutput(gave_up="It repeated a rewrite that had already failed.")
            write_atomically(files.patch(name, retry), patch.encode())
        attempt.patch = files.relative(files.patch(name, retry))
        output.build = building.build(spec, context.folder, name, files.patch(name, retry).read_text(), programs)
    except ProblemError as failure:
        attempt.problem = failure.problem
    if attempt.problem and retry and attempt.problem.code in {*NOT_NEEDED, "nothing_to_hook"}:
        # That says something of the rewrite, and nothing of whether the kernel needs the fix.
        attempt.problem = Problem(
            code="does_not_apply", message=f"The rewrite has no effect. {attempt.problem.message}"
        )
    if programs.log:
        write_atomically(files.log(name, retry), "\n".join(programs.log).encode(errors="replace"))
        attempt.log = files.relative(files.log(name, retry))
    if params.may_ask and attempt.problem and attempt.problem.code in REWRITABLE:
        question = rewriting.question(files, Index(kernel), name, [*params.earlier, attempt])
        output.questions = questions.pose(context, [question])
    return output
