"""What a user asks of the agent, in an `ask` task and in an audit."""

from typing import Annotated

from pydantic import Field, StringConstraints

from stage_runner.contracts.base import Model

ABOUT = "task:"  # an `ask` task's `code_url` is this, and the id of the task that it is about
STEP_LIMIT = 40

Goal = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000, pattern=r"^[^\x00]+$")]
StepLimit = Annotated[int, Field(ge=1, le=1000)]


class AskSpec(Model):
    goal: Goal | None = None  # the question
    step_limit: StepLimit = STEP_LIMIT  # tool calls and answers, for each advisory and for the question itself
