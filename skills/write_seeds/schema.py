from pydantic import Field

from skills.inputs import Seed
from skills.shapes import Shape


class Answer(Shape):
    is_useful_in_part = True

    seeds: list[Seed] = Field(max_length=64)
