from pydantic import Field

from skills.shapes import Shape


class Edit(Shape):
    file: str = Field(max_length=250, description="From the top of the kernel's tree")
    old: str = Field(max_length=20_000, description="Text that the kernel's file has exactly once")
    new: str = Field(max_length=40_000)


class Answer(Shape):
    explanation: str = Field(max_length=1500)
    edits: list[Edit] = Field(default=[], max_length=40)
