"""Random choices that repeat when a stage is run again."""

from collections.abc import Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")


class Chance(Random):
    def up_to(self, count: int, items: Sequence[T]) -> list[T]:
        return self.sample(items, min(count, len(items)))
