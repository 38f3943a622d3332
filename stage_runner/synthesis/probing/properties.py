"""What a harness can check before a call, to keep it out of the states in which probing saw trouble."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from stage_runner.contracts.ownership import Effects, ObjectUse
from stage_runner.synthesis import words
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.probing.experiments import Experiment
from stage_runner.synthesis.probing.recipes import RecipeBook
from stage_runner.synthesis.steps import after
from stage_runner.synthesis.words import shared_words

MAX_ORIGINS = 2


@dataclass(frozen=True)
class Property:
    value_in: Callable[[Experiment], int | None]
    # Makes the effects admit the first set of values, and not the second.
    restrict: Callable[[Effects, set[int], set[int]], None]
    is_last_resort: bool = False  # it names what was seen, and explains nothing


def properties_of(call: Call, experiments: list[Experiment], book: RecipeBook, knowledge: Knowledge) -> list[Property]:
    """Where two explain the trouble equally well, the earlier one is used."""
    found = []
    names = [field.name for field in knowledge.step_of(call).fields if field.role == "index"]
    index = next((each.position for each in call.arguments if each.param.name in names), None)
    sizes = [each for each in book.measures_of(call.needs[0]) if each.name in words.COUNTS] if call.needs else []
    if index is not None and sizes:
        size = max(sizes, key=lambda each: (shared_words(each.function.name, call.function.name), -len(each.name)))
        found.append(_in_range(call.objects[0].position, index, size, book))
    for argument, kind in zip(call.objects, call.needs, strict=True):
        found.append(_owned(argument.position))
        if argument.role == "object" and (discriminator := book.discriminator(kind)):
            members = knowledge.catalog.api.enums.get(discriminator.function.result.name, {})
            found.append(_kind(argument.position, discriminator, members, book))
    origins = (
        recipe.origin for each in experiments if each.ending in ("crash", "leak") for recipe in each.recipes.values()
    )
    return found + [_following(origin) for origin, _ in Counter(origins).most_common(MAX_ORIGINS)]


def _owned(position: int) -> Property:
    def restrict(effects: Effects, allowed: set[int], _refused: set[int]) -> None:
        use = effects.uses.setdefault(position, ObjectUse())
        use.whole, use.part = True in allowed, False in allowed

    return Property(lambda experiment: experiment.owns(position), restrict)


def _kind(position: int, discriminator: Call, members: dict[str, int], book: RecipeBook) -> Property:
    def value_in(experiment: Experiment) -> int | None:
        recipe = experiment.recipes.get(position)
        return book.measure(recipe, discriminator) if recipe else None

    def restrict(effects: Effects, allowed: set[int], refused: set[int]) -> None:
        spelling = {value: name for name, value in reversed(members.items())}
        test, joint, values = ("==", " || ", allowed) if len(allowed) <= len(refused) else ("!=", " && ", refused)
        tests = (f"{_applied(discriminator, position)} {test} {spelling.get(each, each)}" for each in sorted(values))
        effects.guards.append(joint.join(tests) or "0")

    return Property(value_in, restrict)


def _in_range(position: int, index: int, size: Call, book: RecipeBook) -> Property:
    def value_in(experiment: Experiment) -> int | None:
        recipe = experiment.recipes.get(position)
        return 0 if recipe and (experiment.index or 0) >= (book.measure(recipe, size) or 0) else None

    def restrict(effects: Effects, _allowed: set[int], _refused: set[int]) -> None:
        effects.guards += [each.replace("$0", f"${position}") for each in size.function.preconditions]
        effects.guards.append(f"(size_t)${index} < (size_t){_applied(size, position)}")

    return Property(value_in, restrict)


def _following(origin: Call) -> Property:
    def restrict(effects: Effects, _allowed: set[int], _refused: set[int]) -> None:
        effects.guards.append(f"!{after(origin)}")

    return Property(lambda experiment: 1 if origin.id in experiment.history else None, restrict, is_last_resort=True)


def _applied(call: Call, position: int) -> str:
    return f"${position}->{call.name}()" if call.function.kind == "method" else f"{call.function.name}(${position})"
