"""`repair-library`: when `analysis` could not build the library, try it again in the way that a model says."""

import logging
from dataclasses import replace

from skills.repair_library.schema import Answer
from stage_runner.consulting.questions import answers, pose, question_id
from stage_runner.context import StageContext
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.declaration import NoParams
from stage_runner.contracts.models import Question
from stage_runner.contracts.proposals import MODEL_BUILD, ModelBuild, RepairOutput, RepairParams
from stage_runner.documents import save, write_atomically
from stage_runner.proposals.library import build_command, describe_repository
from stage_runner.stages import analysis
from stage_runner.toolchain.sources import list_files
from stage_runner.toolchain.systems.make import users_command

log = logging.getLogger(__name__)


def run(context: StageContext, params: RepairParams) -> RepairOutput:
    if users_command(context):
        return RepairOutput()  # the user has said how it is built, and should hear that this failed
    files, errors, earlier = list_files(context.folder.source), params.failure, ""
    for answer in answers(context, params, Answer).values():
        if not (errors := _try(context, answer)):
            return RepairOutput(built=True)
        log.info("The model's way failed too. %s", errors)
        earlier = answer.model_dump_json()
    if not params.may_ask:
        return RepairOutput()
    sections = {"errors": errors, "earlier": earlier, **describe_repository(context.folder.source, files)}
    question = Question(id=question_id("library", context.request.attempt), skill="repair_library", context=sections)
    return RepairOutput(questions=pose(context, [question]))


def _try(context: StageContext, answer: Answer) -> str:
    """Empty if the library was built, and has functions to call."""
    folder = context.folder
    try:
        command = build_command(answer, list_files(folder.source))
    except ValueError as failure:
        return str(failure)
    spec = context.request.spec.model_copy(update={"build_command": command})
    try:
        built = analysis.run(replace(context, request=context.request.model_copy(update={"spec": spec})), NoParams())
    except ProblemError as failure:
        return failure.problem.message
    if not built.functions:
        return "It compiles, but those sources define no function that a public header declares."
    write_atomically((folder.fuzz / MODEL_BUILD).with_suffix(".sh"), command.encode())
    save(folder.fuzz / MODEL_BUILD, ModelBuild(is_configured=bool(answer.defines or answer.headers)))
    return ""
