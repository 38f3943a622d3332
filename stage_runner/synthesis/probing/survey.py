"""Trying every call on objects in a range of states, which earlier experiments make."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from stage_runner.contracts.ownership import Constraint, Outcome, Ownership
from stage_runner.synthesis import words
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.fields import SMALL
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.priors import may_change
from stage_runner.synthesis.probing.experiments import Experiment, Recipe, perform
from stage_runner.synthesis.probing.inference import comparable, infer_effects, troubled
from stage_runner.synthesis.probing.observer import Observer
from stage_runner.synthesis.probing.properties import properties_of
from stage_runner.synthesis.probing.recipes import RecipeBook, connects
from stage_runner.synthesis.program import LITERAL, Record, number
from stage_runner.synthesis.steps import comes_from

# For each pass, how many new owned and borrowed objects of one type go on to the next.
QUOTAS = [(12, 2), (5, 4), (3, 2), (2, 1), (1, 1), (0, 0)]
MAX_VARIANTS = 12
CALLS_AT_ONCE = 25
PARTNERS = 3
MAX_KEYS = 3
SAMPLE_WORD = re.compile(rb"[A-Za-z]\w+")
MAX_SETUPS = 16
MAX_PREPARERS = 5
MAX_SPOILERS = 4
MIN_VICTIMS = 3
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
        self.preparers: dict[Call, list[Call]] = {}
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

    def set_aside_spoilers(self, essential: set[str]) -> list[Constraint]:
        """A call after which several sound functions go wrong leaves its object fit only to be read."""
        found: list[Constraint] = []
        while len(found) < MAX_SPOILERS:
            victims: Counter[int] = Counter()
            for experiments in map(comparable, self.experiments.values()):
                bad = troubled(experiments)
                for suspect in set.intersection(*(each.history for each in bad)) if bad else ():
                    exposed = [each for each in experiments if suspect in each.history]
                    victims[suspect] += len(exposed) * 3 < len(experiments) * 2
            calls = (
                self.knowledge.catalog.by_id[each] for each, count in victims.most_common() if count >= MIN_VICTIMS
            )
            if not (
                spoiler := next((call for call in calls if call.key not in essential and not connects(call)), None)
            ):
                break
            evidence = f"When probed, {victims[spoiler.id]} other functions went wrong only after it."
            found.append(Constraint(call=spoiler.key, kind="freezes", evidence=evidence))
            for call, experiments in self.experiments.items():
                self.experiments[call] = [each for each in experiments if spoiler.id not in each.history]
        return found

    def conclude(self, essential: set[str]) -> Ownership:
        """An essential call stays in use whatever happened: its crashes may be the library's, and triage decides."""
        ownership = Ownership(success=self._usual_success())
        for call in self.calls:
            experiments = self.experiments[call]
            properties = properties_of(call, experiments, self.book, self.knowledge)
            effects, trouble = infer_effects(call, self.knowledge.catalog, experiments, properties)
            if effects:
                effects.prepared_by = [each.key for each in self._preparers_of(call, effects.changes)]
            if self.knowledge.catalog.types.destroys(call.function):
                ownership.effects[call.key] = self.knowledge.effects_of(call)
            elif trouble and call.key not in essential:
                ownership.unsafe[call.key] = trouble
            elif effects:
                ownership.effects[call.key] = effects
        return ownership

    def _usual_success(self) -> Outcome | None:
        outcomes = Counter(
            each.outcome
            for call in self.calls
            if call.has_role("storage_out", "object_out")
            and not (call.objects or call.is_fed)
            and call.function.result.kind == "int"
            for each in self.experiments[call][:1]
            if each.ending == "clean"
        )
        return next((outcome for outcome, _ in outcomes.most_common(1)), None)

    def _preparers_of(self, call: Call, changes: bool) -> list[Call]:
        """Its own, or those of a like call: one that needs an output only when a buffer fills never shows it here."""
        works = changes and call.name not in words.SETS and not connects(call)
        alike = (
            preparers
            for other, preparers in self.preparers.items()
            if works and preparers and all(map(connects, preparers)) and other.needs[0] is call.needs[0]
            and (other.reach & call.reach).bit_count() * 2 > other.reach.bit_count()
        )  # fmt: skip
        return self.preparers.get(call) or next(alike, [])

    def _perform(self, calls: list[Call], fresh: list[Recipe], deadline: float) -> list[Experiment]:
        done: list[Experiment] = []
        for start in range(0, len(calls), CALLS_AT_ONCE):
            if time.monotonic() > deadline:
                break
            planned = [each for call in calls[start : start + CALLS_AT_ONCE] for each in self._plan(call, fresh)]
            perform(planned, self.observer)
            for call in calls[start : start + CALLS_AT_ONCE]:
                own = [each for each in planned if each.call is call]
                if call not in self.preparers and self._find_preparers(call, own):
                    again = list(self._plan(call, self.book.chosen))
                    perform(again, self.observer)
                    self.experiments[call] = []
                    planned = [each for each in planned if each.call is not call] + again
            for each in planned:
                self.experiments[each.call].append(each)
            done += planned
        return done

    def _find_preparers(self, call: Call, experiments: list[Experiment]) -> bool:
        """Where a call often goes wrong, look for the few others that cure it, as by giving output somewhere to go."""
        made = [each for each in experiments if each.ending != "skipped"]
        crashed = [each for each in made if each.ending == "leak" or (each.traced and not each.traced.returned)]
        if not call.objects or 4 * len(crashed) <= len(made):
            return False
        simplest = min(crashed, key=lambda each: len(each.prelude))
        setups = [
            each
            for each in self.calls
            if each is not call and len(each.objects) == 1 and each.objects[0].position == 0 and not each.outputs
            and (each.needs[0] in call.needs[0].lineage or call.needs[0] in each.needs[0].lineage)
            and may_change(each) and each.name not in words.REMOVES and not (each.is_fed and call.is_fed)
        ]  # fmt: skip
        setups.sort(key=lambda each: (not connects(each), each.name not in words.INITIALISES))
        tries = {each: replace(simplest, setup=self._variants(each)[0]) for each in setups[:MAX_SETUPS]}
        perform([*tries.values()], self.observer)
        cures = [each for each, tried in tries.items() if tried.ending == "clean"]
        # One that only makes the call give up sooner is no cure.
        cures = list(filter(connects, cures)) or [each for each in cures if tries[each].is_productive]
        self.preparers[call] = cures if len(cures) <= MAX_PREPARERS else []
        return bool(self.preparers[call])

    def _is_understood(self, call: Call) -> bool:
        made = [each for each in self.experiments[call] if each.ending != "skipped"]
        if call.function.variadic or self.knowledge.catalog.types.destroys(call.function):
            return bool(made) or not call.function.variadic
        quiet = all(each.ending == "clean" and not each.is_productive for each in made)
        return len(made) >= ENOUGH_FOR_A_READER and quiet and not (call.makes or may_change(call))

    def _is_idle(self, call: Call) -> bool:
        clean = [each for each in self.experiments[call] if each.ending == "clean"]
        if len(call.objects) - len(self.parents_of[call]) > 1 and call.name in words.SETS:
            return len({each.outcome for each in clean if each.is_productive}) < 2 and not any(
                each.gone for each in clean
            )
        return not clean or (bool(call.makes) and not any(each.is_productive for each in clean))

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
                    preparers = self.preparers.get(call)
                    if preparers and experiment.history.isdisjoint(each.id for each in preparers):
                        prepared = [replace(experiment, setup=setup) for setup in self._variants(preparers[0])]
                    else:
                        prepared = [experiment]
                    yield from (each for each in prepared if len(each.slot_of) == len(object_fields))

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
            samples = [
                *dict.fromkeys(
                    [
                        *self.samples.get(call.key, [])[:1],
                        *self.samples[""][:1],
                        *self.samples.get(call.key, self.samples[""][-3:]),
                    ]
                )
            ]
            return [
                Record(call.id, tuple(LITERAL + sample if field.role == "data" else b"" for field in fields))
                for sample in samples[: 4 if call.objects else None]
            ]
        if (
            call.objects
            and call.makes
            and not may_change(call)
            and (keys := [at for at, field in enumerate(fields) if field.role == "word"])
        ):
            # A look-up finds something only with a word that the sample has.
            found = dict.fromkeys(word for sample in self.samples[""][:-1] for word in SAMPLE_WORD.findall(sample)[:3])
            return [plain, *(plain.with_field(keys[0], word) for word in [bytes(2), *found][:MAX_KEYS])]
        choices = [(at, field.bounds) for at, field in enumerate(fields) if field.role == "enum" and field.bounds]
        members = [plain.with_field(at, number(value)) for at, (low, high) in choices for value in range(low, high + 1)]
        return [plain, *(members if call.makes and not call.objects else [])][:MAX_VARIANTS]


def _partner(pool: list[Recipe], turn: int) -> Recipe:
    """The first owned object, the newest borrowed one, or the newest owned one."""
    owned = [recipe for recipe in pool if recipe.is_owned] or pool
    borrowed = [recipe for recipe in pool if not recipe.is_owned] or pool[:2]
    return (owned[0], borrowed[-1], owned[-1])[turn]
