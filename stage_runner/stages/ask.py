"""Put another stage's questions to the task's model, and write down what it proposes."""

import logging
from concurrent.futures import ThreadPoolExecutor

from skills.channel import UnansweredError
from skills.session import Session
from skills.source_tree import SourceTree, read_within
from skills.tools import RefusedError
from stage_runner.consulting.questions import PROPOSALS_FILE, QUESTIONS_FILE
from stage_runner.consulting.session import open_session
from stage_runner.context import StageContext
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.models import AskOutput, AskParams, Proposal, Proposals, Question, Questions
from stage_runner.documents import save

log = logging.getLogger(__name__)

MAX_QUESTIONS_BYTES = 64 << 20


def run(context: StageContext, params: AskParams) -> AskOutput:
    questions = _read_questions(context, params.asker)
    with open_session(context) as session, ThreadPoolExecutor(session.channel.connection.parallel) as pool:
        outcomes = list(pool.map(lambda question: _ask(context, session, question), questions))
    proposals = [outcome for outcome in outcomes if isinstance(outcome, Proposal)]
    save(context.folder.stage(context.request) / PROPOSALS_FILE, Proposals(proposals=proposals))
    reasons = dict.fromkeys(outcome for outcome in outcomes if isinstance(outcome, str))
    return AskOutput(answered=len(proposals), stopped=session.channel.stopped, warnings=list(reasons)[:5])


def _read_questions(context: StageContext, asker: str) -> list[Question]:
    folder = context.folder.stages.resolve() / asker
    try:
        return Questions.model_validate_json(
            read_within(folder, folder / QUESTIONS_FILE, MAX_QUESTIONS_BYTES)
        ).questions
    except (OSError, ValueError, RefusedError):
        raise ProblemError("invalid_questions", f"The stage {asker} left no questions that can be read.") from None


def _ask(context: StageContext, session: Session, question: Question) -> Proposal | str:
    """A proposal, or why there is none."""
    tools = SourceTree(context.folder.root, question.folders).tools() if question.folders else []
    try:
        answer = session.answer(question.skill, question.id, question.context, tools)
    except (UnansweredError, LookupError) as failure:
        log.info("%s, %s: no answer. %s", question.skill, question.id, failure)
        return f"No answer for {question.skill}. {failure}"
    log.info("%s, %s: answered", question.skill, question.id)
    return Proposal(question=question.id, skill=question.skill, answer=answer.model_dump(mode="json", by_alias=True))
