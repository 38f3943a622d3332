from typing import Literal

from pydantic import Field

from skills.evidence import Quotation
from skills.shapes import Shape


class Answer(Shape):
    reasoning: str = Field(max_length=1500)
    fault: Literal["harness", "library", "undecided"]
    evidence: list[Quotation] = Field(default=[], max_length=6)
