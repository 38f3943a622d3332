from pydantic import Field

from skills.evidence import Quotation
from skills.shapes import Shape


class Answer(Shape):
    root_cause: str = Field(max_length=1500)
    evidence: list[Quotation] = Field(max_length=6)
    fix: str = Field(default="", max_length=1000)
