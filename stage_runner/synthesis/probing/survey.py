"""Trying every call on objects in a range of states, which earlier experiments make."""

import time
from collections import defaultdict
from collections.abc import Iterator

from stage_runner.contracts.ownership import Ownership
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.fields import SMALL
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.priors import may_change
from stage_runner.synthesis.probing.experiments import Experiment, Recipe, perform
from stage_runner.synthesis.probing.inference import infer_effects
from stage_runner.synthesis.probing.observer import Observer
from stage_runner.synthesis.probing.properties import properties_of
from stage_runner.synthesis.probing.recipes import RecipeBook
from stage_runner.synthesis.program import LITERAL, Record, number
from stage_runner.synthesis.steps import comes_from

# For each pass, how many new owned and borrowed objects of one type go on to the next.
QUOTAS = [(12, 2), (5, 4), (3, 2), (2, 1), (1, 1), (0, 0)]
MAX_VARIANTS = 12
CALLS_AT_ONCE = 25
PARTNERS = 3
# A call that changes nothing and makes nothing has little to show.
ENOUGH_FOR_A_READER = 16


class Survey:
    def __init__(
        self, knowledge: Knowledge, calls: list[Call], observer: Observer, samples: dict[str, list[bytes]]
    ) -> None:
        """`samples` holds inputs by the call that they suit, and under "" those for any other."""
        self.knowledge, self.calls, self.observer, self.samples = knowledge, calls, observer, samples
        self.book = RecipeBook(calls, observer)
        self.experiments: dict[Call, list[Experiment]] = defaultdict(list)
        self.fields_of = {call: knowledge.step_of(call).fields for call in calls}
        self.parents_of = {call: comes_from(call, knowledge.catalog) for call in calls}

    def run(self, deadline: float) -> None:
        due = [call for call in self.calls if not call.objects]
        fresh: list[Recipe] = []
        for quota in QUOTAS:
            fresh = self.book.add_from(self._perform(due, fresh, deadline), *quota)
            due = [call for call in self.calls if call.objects and not self._is_understood(call)]
        # A call that has done nothing yet may want an object that was passed over.
        self._perform([call for call in due if self._is_idle(call)], self.book.add_spare(), deadline)

    def conclude(self, essential: set[str]) -> Ownership:
        """An essential call stays in use whatever happened: its crashes may be the library's, and triage decides."""
        ownership = Ownership()
        for call in self.calls:
            experiments = self.experiments[call]
            properties = properties_of(call, experiments, self.book, self.knowledge)
            effects, trouble = infer_effects(call, self.knowledge.catalog, experiments, properties)
            if trouble and call.key not in essential:
                ownership.unsafe[call.key] = trouble
            elif effects:
                ownership.effects[call.key] = effects
        return ownership

    def _perform(self, calls: list[Call], fresh: list[Recipe], deadline: float) -> list[Experiment]:
        done: list[Experiment] = []
        for start in range(0, len(calls), CALLS_AT_ONCE):
            if time.monotonic() > deadline:
                break
            planned = [each for call in calls[start : start + CALLS_AT_ONCE] for each in self._plan(call, fresh)]
            perform(planned, self.observer)
            for each in planned:
                self.experiments[each.call].append(each)
            done += planned
        return done

    def _is_understood(self, call: Call) -> bool:
        made = [each for each in self.experiments[call] if each.ending != "skipped"]
        if call.function.variadic or self.knowledge.catalog.types.destroys(call.function):
            return bool(made)
        quiet = all(each.ending == "clean" and not each.is_productive for each in made)
        return len(made) >= ENOUGH_FOR_A_READER and quiet and not (call.makes or may_change(call))

    def _is_idle(self, call: Call) -> bool:
        clean = [each for each in self.experiments[call] if each.ending == "clean"]
        should_act = bool(call.makes) or (len(call.objects) - len(self.parents_of[call]) > 1 and may_change(call))
        return not clean or (should_act and not any(each.is_productive for each in clean))

    def _plan(self, call: Call, fresh: list[Recipe]) -> Iterator[Experiment]:
        fields = self.fields_of[call]
        picks = [at for at, field in enumerate(fields) if field.role == "object"]
        object_fields = dict(zip((argument.position for argument in call.objects), picks, strict=True))
        index = next((at for at, field in enumerate(fields) if field.role == "index" and call.objects), None)
        variants = self._variants(call)
        for recipes in self._combinations(call, fresh):
            for record in variants:
                for value in (None,) if index is None else (0, SMALL):
                    indexed = record.with_field(index, number(value)) if index is not None and value else record
                    experiment = Experiment(call, indexed, object_fields, recipes, value)
                    if len(experiment.slot_of) == len(object_fields):
                        yield experiment

    def _combinations(self, call: Call, fresh: list[Recipe]) -> Iterator[dict[int, Recipe]]:
        """Each new object in each position, with a few unlike partners in the others."""
        pools = {
            argument.position: self.book.of_type(kind)
            for argument, kind in zip(call.objects, call.needs, strict=True)
            if argument.position not in self.parents_of[call]
        }
        if not pools:
            yield {}
        if not all(pools.values()):
            return
        worked = [each for each in self.experiments[call] if each.ending == "clean" and each.is_productive]
        seen = set()
        for position, pool in pools.items():
            for recipe in (recipe for recipe in pool if recipe in fresh):
                for turn in range(PARTNERS):
                    chosen = {at: _partner(others, turn) for at, others in pools.items()}
                    chosen |= (worked[-1].recipes if worked and turn == 0 else {}) | {position: recipe}
                    if (key := tuple(chosen.values())) not in seen:
                        seen.add(key)
                        yield chosen

    def _variants(self, call: Call) -> list[Record]:
        """With each sample, or with each member of an enum where that decides what is made."""
        plain, fields = Record(call.id), self.fields_of[call]
        if any(field.role == "data" for field in fields):
            samples = self.samples.get(call.key) or self.samples[""][: 1 if call.objects else 3]
            return [
                Record(call.id, tuple(LITERAL + sample if field.role == "data" else b"" for field in fields))
                for sample in samples[: 2 if call.objects else None]
            ]
        choices = [(at, field.bounds) for at, field in enumerate(fields) if field.role == "enum" and field.bounds]
        members = [plain.with_field(at, number(value)) for at, (low, high) in choices for value in range(low, high + 1)]
        return [plain, *(members if call.makes and not call.objects else [])][:MAX_VARIANTS]


def _partner(pool: list[Recipe], turn: int) -> Recipe:
    """The first owned object, the newest borrowed one, or the newest owned one."""
    owned = [recipe for recipe in pool if recipe.is_owned] or pool
    borrowed = [recipe for recipe in pool if not recipe.is_owned] or pool[:2]
    return (owned[0], borrowed[-1], owned[-1])[turn]
