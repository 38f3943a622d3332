"""Inputs and harnesses as a model writes them."""

from contextlib import suppress
from typing import Literal

from pydantic import Field

from skills.shapes import Shape


class Seed(Shape):
    encoding: Literal["text", "hex"] = "text"
    content: str = Field(max_length=32_768)

    @property
    def data(self) -> bytes:
        """Empty if its hexadecimal is not: one bad seed should not cost the others."""
        with suppress(ValueError):
            return bytes.fromhex(self.content) if self.encoding == "hex" else self.content.encode()
        return b""


class WrittenHarness(Shape):
    is_useful_in_part = True

    source: str = Field(max_length=40_000, description="The whole file")
    seeds: list[Seed] = Field(default=[], max_length=32, description="Inputs for this harness")
