"""For a stage that runs a repository's code, and so cannot ask a model itself."""

import re
from collections.abc import Sequence
from typing import TypeVar

from skills.shapes import Shape
from stage_runner.context import StageContext
from stage_runner.contracts.models import MAX_QUESTIONS, Consulting, Proposals, Question, Questions
from stage_runner.documents import load, save

A = TypeVar("A", bound=Shape)

QUESTIONS_FILE = "questions.json"
PROPOSALS_FILE = "proposals.json"
MAX_SECTION = 200_000  # characters; more than any skill's budget


def pose(context: StageContext, questions: Sequence[Question]) -> int:
    """Call it once, when `params.may_ask`, with the most important first. Gives the output's `questions`."""
    kept = [
        question.model_copy(update={"context": {name: _storable(text) for name, text in question.context.items()}})
        for question in questions[:MAX_QUESTIONS]
    ]
    if kept:
        save(context.folder.stage(context.request) / QUESTIONS_FILE, Questions(questions=kept))
    return len(kept)


def answers(context: StageContext, params: Consulting, shape: type[A]) -> dict[str, A]:
    """By question, those of the skill whose `Answer` is `shape`. They fit the schema, and are otherwise unchecked."""
    if params.answers is None:
        return {}
    proposals = load(context.folder.stages / params.answers / PROPOSALS_FILE, Proposals).proposals
    return {
        proposal.question: shape.model_validate(proposal.answer)
        for proposal in proposals
        if shape.__module__ == f"skills.{proposal.skill}.schema"
    }


def question_id(*parts: object) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", "-".join(map(str, parts))).strip("-")[:120]


def _storable(text: str) -> str:
    half = MAX_SECTION // 2
    return (text if len(text) <= MAX_SECTION else text[:half] + text[-half:]).encode(errors="replace").decode()
