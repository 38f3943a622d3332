"""Putting a question to the agent about a finished task."""

from typing import Annotated

from fastapi import APIRouter, Header

from control_plane.api.installation import Here, Id
from control_plane.api.routes.tasks import submit_task
from control_plane.api.schemas import Receipt, RequestBody, Submission
from stage_runner.contracts.ask_spec import ABOUT, STEP_LIMIT, Goal, StepLimit
from stage_runner.contracts.models import ModelChoice
from stage_runner.contracts.task import TaskSpec

router = APIRouter(tags=["tasks"])


class Question(ModelChoice, RequestBody):
    goal: Goal
    step_limit: StepLimit = STEP_LIMIT


@router.post("/task/{job_id}/ask")
def ask_about_task(
    here: Here,
    job_id: Id,
    question: Question,
    idempotency_key: Annotated[str | None, Header(alias="Idempotency-Key")] = None,
) -> Receipt:
    """Queues an `ask` task, whose result is the answer. To go on with the conversation, ask about that task."""
    about = here.service.get(job_id).job_id
    job = TaskSpec(kind="ask", code_url=f"{ABOUT}{about}", **question.model_dump(exclude_unset=True))
    return submit_task(here, Submission(jobs=[job]), idempotency_key)
