from pydantic import Field

from skills.inputs import Seed
from skills.shapes import Shape


class Answer(Shape):
    seeds: list[Seed] = Field(max_length=64)
