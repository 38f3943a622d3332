from pydantic import Field

from skills.shapes import Shape


class Target(Shape):
    function: str = Field(max_length=200, description="The public function that takes the input")
    helpers: list[str] = Field(default=[], max_length=12, description="The other public functions to call")
    approach: str = Field(max_length=800)


class Answer(Shape):
    is_useful_in_part = True

    targets: list[Target] = Field(max_length=8)
