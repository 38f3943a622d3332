"""The objects that experiments work on: made by earlier experiments, and chosen to be unlike each other."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from stage_runner.synthesis import words
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.objects import ObjectType
from stage_runner.synthesis.probing.experiments import Experiment, Recipe
from stage_runner.synthesis.probing.observer import Observer, Run
from stage_runner.synthesis.program import Program, Record
from stage_runner.synthesis.words import words_of

MAX_RECIPE_CALLS = 8
MAX_CONSIDERED = 150
MAX_SPARE = 50
FIRST_OF_A_TYPE = 4
KIND_WORDS = ("type", "typeof", "kind")


class RecipeBook:
    def __init__(self, calls: list[Call], observer: Observer) -> None:
        self.calls, self.observer = calls, observer
        self.chosen: list[Recipe] = []
        self._spare: dict[tuple[str, ObjectType], Recipe] = {}
        self.measure = cache(self._measure)
        self.discriminator = cache(self._discriminator)

    def add_from(self, experiments: list[Experiment], owned: int, borrowed: int) -> list[Recipe]:
        """Take that many more objects of each type."""
        pools: dict[tuple[ObjectType, bool], list[Recipe]] = defaultdict(list)
        for recipe in sorted((each for done in experiments for each in _left_by(done)), key=_dullness):
            pools[recipe.kind, recipe.is_owned].append(recipe)
            self._spare.setdefault((recipe.origin.function.symbol, recipe.kind), recipe)
        known = {recipe.kind for recipe in self.chosen}
        fresh = []
        for (kind, is_owned), pool in pools.items():
            quota = max(owned if is_owned else borrowed, 0 if kind in known else FIRST_OF_A_TYPE)
            fresh += self._most_unlike(pool[:MAX_CONSIDERED], self.discriminator(kind))[:quota]
        self.chosen += fresh
        return fresh

    def add_spare(self) -> list[Recipe]:
        """Objects that were passed over, one for each function that left any."""
        fresh = sorted((each for each in self._spare.values() if each not in self.chosen), key=_dullness)[:MAX_SPARE]
        self.chosen += fresh
        return fresh

    def of_type(self, kind: ObjectType) -> list[Recipe]:
        return [recipe for recipe in self.chosen if kind in recipe.kind.lineage]

    def measures_of(self, kind: ObjectType) -> list[Call]:
        """Calls that give a number for an object, and take nothing else."""
        unary = (
            call for call in self.calls if len(call.arguments) == 1 and call.needs[:1] and call.needs[0] in kind.lineage
        )
        return [call for call in unary if call.function.result.kind in ("int", "enum") and call.name not in words.SETS]

    def _most_unlike(self, pool: list[Recipe], discriminator: Call | None) -> list[Recipe]:
        seen: Counter[object] = Counter()
        ranks = {}
        for recipe in pool:
            state = self.measure(recipe, discriminator) if discriminator else recipe.kind
            origin = (recipe.origin.function.name, recipe.records[-1] if recipe.origin.is_fed else None)
            ranks[recipe] = (seen[origin], seen[state]) if not discriminator else (seen[state], seen[origin])
            seen.update([state, origin])
        return sorted(pool, key=ranks.__getitem__)

    def _measure(self, recipe: Recipe, call: Call) -> int | None:
        record = Record(call.id, (bytes([recipe.slots - 1 - recipe.target]),))
        run = Run(Program(b"", (*recipe.records, record)).encode(), teardown=recipe.teardown)
        made = self.observer.run([run])[0].calls[len(recipe.records) :]
        return made[0].result if made and made[0].returned else None

    def _discriminator(self, kind: ObjectType) -> Call | None:
        """The function that tells what sort of thing an object is."""
        found = [
            call
            for call in self.measures_of(kind)
            if words_of(call.name)[-1] in KIND_WORDS
            and not call.function.preconditions
            and (call.function.result.kind == "enum" or len(words_of(call.name)) <= 3)
        ]
        return min(found, key=lambda call: len(words_of(call.name)), default=None)


def connects(call: Call) -> bool:
    """Whether it attaches input or output to its object."""
    by_callback = call.has_role("callback") and any(call.name in verbs for verbs in (words.WRITES, words.DECODES))
    return call.is_fed or by_callback or call.has_role("stream_out", "buffer")


def _dullness(recipe: Recipe) -> tuple[bool, bool, bool, int]:
    """Objects with input or output attached come first, then filled containers."""
    call = recipe.origin
    return not connects(call), len(call.objects) < 2, bool(call.trailing), -call.reach.bit_count()


def _left_by(experiment: Experiment) -> Iterator[Recipe]:
    """What the call made, and the object that it changed."""
    traced, call = experiment.traced, experiment.call
    records = (*experiment.prelude, experiment.record)
    if experiment.ending != "clean" or not traced or not traced.heap or not experiment.is_productive:
        return
    if len(records) > MAX_RECIPE_CALLS or set(experiment.borrowed) & set(experiment.destroyed):
        return
    states, made = traced.heap.slots, [slot.index for slot in traced.kept if slot]
    slots, teardown = experiment.slots + len(made), experiment.destroyed
    if experiment.pinned:  # what depends on another goes first
        teardown = tuple(sorted(teardown, key=lambda slot: slot not in made))
    parent = experiment.slot_of[call.objects[0].position] if call.objects else None
    for kind, slot in zip(call.outputs.values(), traced.kept, strict=False):
        # The fate of a static object cannot be seen, so it would teach nothing of a type that is destroyed.
        if kind and slot and states[slot.index] not in ("fs" if kind.destructor and kind.destructor.function else "f"):
            yield Recipe(records, slots, teardown, slot.index, parent, kind, call)
    if any(traced.heap[:2]) and not (experiment.pinned or experiment.spends or call.name in words.REMOVES):
        for position, recipe in list(experiment.recipes.items())[:1]:
            target = experiment.slot_of[position]
            if target in teardown or (not recipe.is_owned and states[target] != "f"):
                yield replace(recipe, records=records, slots=slots, teardown=teardown, origin=call)
