"""What the skills that work in rounds have in common."""

from typing import Annotated

from pydantic import Field

from skills.evidence import Quotation
from skills.shapes import Shape


class Evidence(Quotation):
    shows: str = Field(default="", max_length=300, description="What this line proves")


class Working(Shape):
    """The plan and the notes are all that the next round knows of this one."""

    plan: list[Annotated[str, Field(max_length=200)]] = Field(default=[], max_length=10)
    notes: str = Field(default="", max_length=3000, description="All that you have learned so far, with file:line")
