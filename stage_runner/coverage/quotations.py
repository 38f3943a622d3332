"""Text from the repository's tests that suits a call's argument: a query, a path, a second document."""

import re
from collections import defaultdict
from functools import cache, cached_property

from stage_runner.contracts.api import Api, Function
from stage_runner.coverage.chance import Chance
from stage_runner.coverage.measurement import Measurement
from stage_runner.documents import load
from stage_runner.seeds.literals import Example, find_examples
from stage_runner.seeds.seeder import accepted_seeds

LONGEST = 1000
BY_WORDS, BY_CHANCE = 8, 16
MOST_USES_OF_A_WORD = 300
# A function reads a format if it reaches this share of the code that the format's entry function does.
SHARED_REACH = 0.7


class Quotations:
    def __init__(self, measurement: Measurement, chance: Chance) -> None:
        self._measurement, self._chance = measurement, chance
        self._pools: dict[str, list[bytes]] = {}
        self._by_words = cache(self._find_by_words)

    def choose(self, function: Function, names: frozenset[str]) -> list[bytes]:
        """Some that the function is known to read, and some that have words of the `names` in them."""
        if function.symbol not in self._pools:
            self._pools[function.symbol] = self._find_pool(function)
        if not (pool := self._pools[function.symbol]):
            return []
        return self._by_words(names) + self._chance.up_to(BY_CHANCE, pool)

    def _find_pool(self, function: Function) -> list[bytes]:
        called = function.short_name.encode() + b"("
        pool = [example.data for example in self._examples if called in example.context]
        for entry, seeds in self._formats:
            if (function.reach & entry.reach).bit_count() > SHARED_REACH * entry.reach.bit_count():
                pool += seeds
        return pool

    def _find_by_words(self, names: frozenset[str]) -> list[bytes]:
        scores: dict[bytes, float] = defaultdict(float)
        for word in _words(" ".join(names).encode()):
            uses = self._uses.get(word, [])
            for text in uses if len(uses) <= MOST_USES_OF_A_WORD else []:
                scores[text] += 1 / len(uses)
        return sorted(scores, key=lambda text: -scores[text] * (1 + self._chance.random() / 10))[:BY_WORDS]

    @cached_property
    def _uses(self) -> dict[bytes, list[bytes]]:
        uses = defaultdict(list)
        for example in self._examples:
            for word in _words(example.data):
                uses[word].append(example.data)
        return uses

    @cached_property
    def _examples(self) -> list[Example]:
        return [example for example in find_examples(self._measurement.folder) if len(example.data) <= LONGEST]

    @cached_property
    def _formats(self) -> list[tuple[Function, list[bytes]]]:
        folder = self._measurement.folder
        harnesses = (subject.harness for subject in self._measurement.subjects.values())
        pipelines = {harness.format: harness for harness in harnesses if harness.shape == "pipeline"}
        return [
            (function, [seed for seed in accepted_seeds(folder, harness) if len(seed) <= LONGEST])
            for function in load(folder.analysis_context, Api).functions
            if (harness := pipelines.get(function.symbol) or pipelines.get(function.name))
        ]


def _words(text: bytes) -> set[bytes]:
    return set(re.findall(rb"[a-z]{3,}", text.lower()))
