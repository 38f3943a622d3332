from pydantic import Field

from skills.shapes import Shape


class Answer(Shape):
    reasoning: str = Field(max_length=800, description="If it does not hold: which line fails, and how")
    holds: bool
