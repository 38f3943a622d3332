"""Trying every call on objects in a range of states, which earlier experiments make."""

import time
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from stage_runner.contracts.ownership import Effects, Ownership
from stage_runner.synthesis import words
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.fields import SMALL
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.objects import ObjectType
from stage_runner.synthesis.priors import may_change
from stage_runner.synthesis.probing.experiments import Experiment, Recipe, perform
from stage_runner.synthesis.probing.inference import Property, infer_effects, is_productive, ownership_property
from stage_runner.synthesis.probing.observer import Observer, Run
from stage_runner.synthesis.program import LITERAL, Program, Record, number
from stage_runner.synthesis.steps import comes_from
from stage_runner.synthesis.words import shared_words, words_of

# For each pass, how many new owned and borrowed objects of one type go on to the next.
QUOTAS = [(12, 2), (6, 4), (3, 3), (2, 2), (1, 1)]
MAX_VARIANTS = 12
MAX_SPARE = 60
CALLS_AT_ONCE = 25
MAX_PARTNERS = 3
MAX_RECIPE_CALLS = 8
DISCRIMINATES = words.Vocabulary("type typeof kind")


class Survey:
    def __init__(
        self, knowledge: Knowledge, calls: list[Call], observer: Observer, samples: dict[str, list[bytes]]
    ) -> None:
        """`samples` holds inputs by the call that they suit, and under "" those for any other."""
        self.knowledge, self.calls, self.observer, self.samples = knowledge, calls, observer, samples
        self.recipes: list[Recipe] = []
        self.experiments: dict[Call, list[Experiment]] = defaultdict(list)
        self.fields_of = cache(lambda call: knowledge.step_of(call).fields)
        self.measure = cache(self._measure)
        self.discriminator = cache(self._discriminator)

    def run(self, deadline: float) -> None:
        fresh: list[Recipe] = []
        spare: dict[tuple[str, ObjectType], Recipe] = {}
        for number_of_pass, quota in enumerate([*QUOTAS, (0, 0)]):
            due = [call for call in self.calls if bool(call.objects) == bool(number_of_pass)]
            # A variadic function can have dozens of known calls, which one pass tells enough of.
            done = self._perform(
                [call for call in due if number_of_pass < 2 or not call.function.variadic], fresh, deadline
            )
            made = [recipe for each in done for recipe in _recipes_from(each)]
            spare |= {(recipe.origin.function.symbol, recipe.kind): recipe for recipe in reversed(made)}
            fresh = self._select(made, quota)
            self.recipes += fresh
        # A call that has done nothing yet may want an object that was passed over.
        fresh = [recipe for recipe in spare.values() if recipe not in self.recipes][:MAX_SPARE]
        self.recipes += fresh
        self._perform([call for call in self.calls if call.objects and self._is_idle(call)], fresh, deadline)

    def _perform(self, calls: list[Call], fresh: list[Recipe], deadline: float) -> list[Experiment]:
        done = []
        for start in range(0, len(calls), CALLS_AT_ONCE):
            planned = [each for call in calls[start : start + CALLS_AT_ONCE] for each in self._plan(call, fresh)]
            if time.monotonic() > deadline:
                break
            perform(planned, self.observer)
            for each in planned:
                self.experiments[each.call].append(each)
            done += planned
        return done

    def _is_idle(self, call: Call) -> bool:
        clean = [each for each in self.experiments[call] if each.ending == "clean"]
        should_act = not call.trailing and (bool(call.makes) or (len(call.objects) > 1 and may_change(call)))
        return not clean or (should_act and not any(map(is_productive, clean)))

    def conclude(self, essential: set[str]) -> Ownership:
        """An essential call stays in use whatever happened: its crashes may be the library's, and triage decides."""
        ownership = Ownership()
        for call in self.calls:
            effects, trouble = infer_effects(
                call, self.knowledge.catalog, self.experiments[call], self._properties(call)
            )
            if trouble and call.key not in essential:
                ownership.unsafe[call.key] = trouble
            elif effects:
                ownership.effects[call.key] = effects
        return ownership

    def _plan(self, call: Call, fresh: list[Recipe]) -> Iterator[Experiment]:
        fields = self.fields_of(call)
        picks = [at for at, field in enumerate(fields) if field.role == "object"]
        object_fields = dict(zip((argument.position for argument in call.objects), picks, strict=True))
        index = next((at for at, field in enumerate(fields) if field.role == "index"), None)
        for recipes in self._combinations(call, fresh):
            for record in self._variants(call, few=bool(recipes)):
                for value in (0, SMALL) if index is not None and recipes else (None,):
                    indexed = record.with_field(index, number(value)) if index is not None and value else record
                    experiment = Experiment(call, indexed, object_fields, recipes, value)
                    if len(experiment.slot_of) == len(object_fields):
                        yield experiment

    def _combinations(self, call: Call, fresh: list[Recipe]) -> Iterator[dict[int, Recipe]]:
        """Each new object in each position, with a few unlike partners in the others."""
        parents = comes_from(call, self.knowledge.catalog)
        kinds = {each.position: each.object_type for each in call.objects if each.position not in parents}
        pools = {at: [recipe for recipe in self.recipes if kind in recipe.kind.lineage] for at, kind in kinds.items()}
        if not kinds:
            yield {}
        if not all(pools.values()):
            return
        worked = [each for each in self.experiments[call] if each.ending == "clean" and is_productive(each)]
        seen = set()
        for position, pool in pools.items():
            for recipe in (recipe for recipe in pool if recipe in fresh):
                for turn in range(MAX_PARTNERS if len(pools) > 1 else 1):
                    chosen = {at: _partner(others, turn) for at, others in pools.items()}
                    chosen |= (worked[-1].recipes if worked and turn == 0 else {}) | {position: recipe}
                    if (key := tuple(chosen.values())) not in seen:
                        seen.add(key)
                        yield chosen

    def _variants(self, call: Call, few: bool) -> list[Record]:
        records = [Record(call.id)]
        fields = self.fields_of(call)
        if data := [at for at, field in enumerate(fields) if field.role == "data"]:
            samples = self.samples.get(call.key) or self.samples[""][: 1 if few else 3]
            records = [Record(call.id) for _ in samples[: 3 if few else None]]
            for at in data:
                records = [
                    record.with_field(at, LITERAL + sample) for record, sample in zip(records, samples, strict=False)
                ]
        elif not few and call.makes:
            for at, field in enumerate(fields):
                if field.role == "enum" and field.bounds:
                    records += [
                        records[0].with_field(at, number(value))
                        for value in range(field.bounds[0], field.bounds[1] + 1)
                    ]
        return records[:MAX_VARIANTS]

    def _select(self, candidates: list[Recipe], quota: tuple[int, int]) -> list[Recipe]:
        """Unlike ones first: of another kind, then from another call. Filled containers come before other states."""
        chosen: list[Recipe] = []
        pools: dict[tuple[ObjectType, bool], list[Recipe]] = defaultdict(list)
        for recipe in candidates:
            pools[recipe.kind, recipe.is_owned].append(recipe)
        for (kind, owned), pool in pools.items():
            pool.sort(
                key=lambda recipe: (
                    len(recipe.origin.objects) < 2,
                    not recipe.origin.is_fed,
                    bool(recipe.origin.trailing),
                    -recipe.origin.reach.bit_count(),
                )
            )
            discriminator = self.discriminator(kind)
            seen: dict[object, int] = defaultdict(int)
            ranks = {}
            for recipe in pool[:150]:
                state = self.measure(recipe, discriminator) if discriminator else recipe.records[0].call
                keys = (
                    (state,),
                    (recipe.origin.function.name, recipe.origin.is_fed and len(recipe.records[-1].field(0)) % 3),
                )
                ranks[recipe] = seen[keys[0]] + seen[keys[1]] * (0.3 if discriminator else 1)
                for key in keys:
                    seen[key] += 1
            is_new = all(recipe.kind is not kind for recipe in self.recipes)
            chosen += sorted(ranks, key=ranks.__getitem__)[: max(quota[not owned], 4 * is_new)]
        return chosen

    def _measure(self, recipe: Recipe, call: Call) -> int | None:
        record = Record(call.id, (bytes([recipe.slots - 1 - recipe.target]),))
        run = Run(Program(b"", (*recipe.records, record)).encode(), teardown=recipe.teardown)
        made = self.observer.run([run])[0].calls[len(recipe.records) :]
        return made[0].result if made and made[0].returned else None

    def _observers(self, kind: ObjectType) -> list[Call]:
        """Calls that give a number for an object, and take nothing else."""
        unary = (
            call for call in self.calls if len(call.arguments) == 1 and call.needs and call.needs[0] in kind.lineage
        )
        return [call for call in unary if call.function.result.kind in ("int", "enum") and call.name not in words.SETS]

    def _discriminator(self, kind: ObjectType) -> Call | None:
        found = [
            call for call in self._observers(kind) if call.name in DISCRIMINATES and not call.function.preconditions
        ]
        return min(
            found, key=lambda call: (call.function.result.kind != "enum", len(words_of(call.name))), default=None
        )

    def _properties(self, call: Call) -> list[Property]:
        properties = []
        for argument in call.objects:
            assert argument.object_type
            properties.append(ownership_property(argument.position))
            if argument.role == "object" and (discriminator := self.discriminator(argument.object_type)):
                properties.append(self._kind_property(argument.position, discriminator))
        names = [field.name for field in self.fields_of(call) if field.role == "index"]
        index = next((each.position for each in call.arguments if each.param.name in names), None)
        sizes = [each for each in self._observers(call.needs[0]) if each.name in words.COUNTS] if call.needs else []
        if index is not None and sizes:
            size = max(sizes, key=lambda each: (shared_words(each.function.name, call.function.name), -len(each.name)))
            properties.append(self._range_property(call.objects[0].position, index, size))
        return properties

    def _kind_property(self, position: int, discriminator: Call) -> Property:
        def value_in(experiment: Experiment) -> int | None:
            recipe = experiment.recipes.get(position)
            return self.measure(recipe, discriminator) if recipe else None

        def restrict(effects: Effects, allowed: set[int], refused: set[int]) -> None:
            names = self.knowledge.catalog.api.enums.get(discriminator.function.result.name, {})
            spelling = {value: name for name, value in reversed(names.items())}
            test, joint, values = ("==", " || ", allowed) if len(allowed) <= len(refused) else ("!=", " && ", refused)
            asked = _applied(discriminator, position)
            effects.guards.append(
                joint.join(f"{asked} {test} {spelling.get(value, value)}" for value in sorted(values)) or "0"
            )

        return Property(value_in, restrict)

    def _range_property(self, position: int, index: int, size: Call) -> Property:
        def value_in(experiment: Experiment) -> int | None:
            recipe = experiment.recipes.get(position)
            beyond = recipe and (experiment.index or 0) >= (self.measure(recipe, size) or 0)
            return 0 if beyond else None

        def restrict(effects: Effects, _allowed: set[int], _refused: set[int]) -> None:
            effects.guards += [each.replace("$0", f"${position}") for each in size.function.preconditions]
            effects.guards.append(f"(size_t)${index} < (size_t){_applied(size, position)}")

        return Property(value_in, restrict)


def _applied(call: Call, position: int) -> str:
    return f"${position}->{call.name}()" if call.function.kind == "method" else f"{call.function.name}(${position})"


def _partner(pool: list[Recipe], turn: int) -> Recipe:
    """The simplest owned object, the newest borrowed one, the newest owned one."""
    owned = [recipe for recipe in pool if recipe.is_owned] or pool
    return [owned[0], ([recipe for recipe in pool if not recipe.is_owned] or pool[:2])[-1], owned[-1]][turn]


def _recipes_from(experiment: Experiment) -> Iterator[Recipe]:
    traced, call = experiment.traced, experiment.call
    if experiment.ending != "clean" or not traced or not traced.heap or not is_productive(experiment):
        return
    records = (*experiment.prelude, experiment.record)
    if len(records) > MAX_RECIPE_CALLS or set(experiment.borrowed) & set(experiment.destroyed):
        return
    made = [slot.index for slot in traced.kept if slot]
    slots, teardown = experiment.slots + len(made), experiment.destroyed
    # A dependent object goes first.
    teardown = tuple(sorted(teardown, key=lambda slot: slot not in made)) if experiment.pinned else teardown
    first = call.objects[0].position if call.objects else None
    parent = experiment.slot_of[first] if first is not None else None
    for kind, slot in zip(call.outputs.values(), traced.kept, strict=False):
        if (
            kind
            and slot
            and traced.heap.slots[slot.index] != "f"
            and (
                traced.heap.slots[slot.index] != "s"
                or not call.makes[0].destructor
                or not call.makes[0].destructor.function
            )
        ):
            yield Recipe(records, slots, teardown, slot.index, parent, kind, call)
    if (
        not (traced.heap.changed or traced.heap.freed)
        or experiment.pinned
        or experiment.spends
        or call.name in words.REMOVES
    ):
        return
    for position, recipe in experiment.recipes.items():
        # The object that was changed: the first, or the one that goes with the first.
        if position == first or (first not in experiment.recipes and position == call.objects[1].position):
            target = experiment.slot_of[position]
            if target in teardown or (not recipe.is_owned and traced.heap.slots[target] != "f"):
                yield Recipe(
                    records,
                    slots,
                    teardown,
                    target,
                    None if recipe.parent is None else target - recipe.target + recipe.parent,
                    recipe.kind,
                    call,
                )
