from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from skills.shapes import Shape

Word = Annotated[str, StringConstraints(max_length=200)]


class Header(Shape):
    path: Word
    content: str = Field(max_length=12_000)


class Answer(Shape):
    sources: list[Word] = Field(max_length=300)
    excluded: list[Word] = Field(default=[], max_length=100)
    include_dirs: list[Word] = Field(default=[], max_length=30)
    defines: list[Word] = Field(default=[], max_length=60, description="NAME or NAME=VALUE")
    headers: list[Header] = Field(default=[], max_length=8)
    cpp_standard: Literal["c++11", "c++14", "c++17", "c++20", "c++23"] = "c++17"
