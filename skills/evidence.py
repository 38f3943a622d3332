"""A claim that can be checked against the source."""

from pydantic import Field

from skills.shapes import Shape


class Quotation(Shape):
    file: str = Field(max_length=300)
    line: int = Field(ge=1)
    quote: str = Field(max_length=300)
