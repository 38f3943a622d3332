"""The lines that a change touched, for a task that should try them first."""

from typing import Annotated

from pydantic import Field

from stage_runner.contracts.base import Line, Model

MAX_CHANGES = 5000


class ChangedLines(Model):
    file: Line  # from the top of the source
    first: int = Field(ge=0)
    last: int = Field(ge=0)


class ChangeSpec(Model):
    changes: Annotated[list[ChangedLines], Field(max_length=MAX_CHANGES)] = []
