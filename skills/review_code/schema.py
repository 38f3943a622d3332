from typing import Annotated

from pydantic import Field

from skills.working import Evidence, Working


class Answer(Working):
    investigate: list[Annotated[str, Field(max_length=100)]] = Field(default=[], max_length=8)
    answer: str = Field(default="", max_length=6000, description="Empty until you are done")
    evidence: list[Evidence] = Field(default=[], max_length=20)
