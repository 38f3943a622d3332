"""What a harness can check before a call, to keep it out of the states in which probing saw trouble."""

from collections.abc import Callable
from dataclasses import dataclass

from stage_runner.contracts.ownership import Effects, ObjectUse
from stage_runner.synthesis import words
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.probing.experiments import Experiment
from stage_runner.synthesis.probing.recipes import RecipeBook
from stage_runner.synthesis.words import shared_words


@dataclass(frozen=True)
class Property:
    value_in: Callable[[Experiment], int | None]
    # Makes the effects admit the first set of values, and not the second.
    restrict: Callable[[Effects, set[int], set[int]], None]


def properties_of(call: Call, book: RecipeBook, knowledge: Knowledge) -> list[Property]:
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
    return found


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


def _applied(call: Call, position: int) -> str:
    return f"${position}->{call.name}()" if call.function.kind == "method" else f"{call.function.name}(${position})"
