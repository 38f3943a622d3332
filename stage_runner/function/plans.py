"""The calls of a harness that is built around one entry: make its objects, fill them, set them up, and call it."""

from stage_runner.contracts.plan import PlannedCall, PlannedHarness
from stage_runner.function.adapter import is_adapter
from stage_runner.synthesis import words
from stage_runner.synthesis.calls import Call, satisfiable
from stage_runner.synthesis.candidates import makers_for
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.objects import ObjectType
from stage_runner.synthesis.pipelines import MAX_ALTERNATIVES

MAX_FILLERS = 3
MAX_NEIGHBOURS = 16
MAX_QUESTIONS = 24


def plan_around(name: str, entry: Call, knowledge: Knowledge) -> tuple[PlannedHarness, list[str]] | None:
    """Also gives the calls that no plain use of the entry would make. None if its objects cannot be made."""
    usable = [call for call in knowledge.predictable if call is not entry and not _destroys(call, knowledge)]
    if (chain := makers_for(entry.needs, usable)) is None:
        return None
    sure = [call for call in usable if not call.is_guessed]
    steps: list[tuple[list[Call], bool, bool, int]] = []  # its calls, whether the first is made, one only, repeats
    made: set[ObjectType] = set()
    plain = {entry.key}
    for alternatives in chain:
        kinds = [kind for kind in alternatives[0].makes if kind not in made]
        wanted = max((sum(kind is need for need in entry.needs) for kind in kinds), default=1)
        needed = {need for call in [entry, *(each[0] for each in chain)] for need in call.needs}.intersection(kinds)
        others = [
            call for call in sure if needed <= set(call.makes) and made >= set(call.needs) and call not in alternatives
        ]
        parsers = _parsers(others)
        others = [*parsers, *sorted(set(others) - set(parsers), key=lambda call: _order(call, entry))]
        choices = [*alternatives[:3], *others][: MAX_ALTERNATIVES + 4]
        # Where the entry takes no payload, that goes into its object.
        choices = list(dict.fromkeys([*([] if entry.is_fed else parsers[:1]), *choices]))
        steps.append((choices, True, wanted < 2, max(wanted, 1)))
        made.update(kinds)
        fillers = _parsers([call for call in sure if len(call.needs) == 1 and call.needs[0] in kinds])
        steps.append((fillers, not entry.is_fed and not choices[0].is_fed, True, 1))
        plain |= {alternatives[0].key}
    preparers = [call for call in usable if call.key in knowledge.preparers_of(entry) and made >= set(call.needs)]
    plain |= {call.key for call in preparers}
    steps.append((preparers[:MAX_ALTERNATIVES], True, True, 1))
    neighbours = [call for call in sure if call.needs and made >= set(call.needs) and _may_matter(call, entry)]
    steps.append((sorted(neighbours, key=lambda call: _order(call, entry))[:MAX_NEIGHBOURS], False, False, 1))
    steps.append(([entry], True, not entry.objects, 1))

    planned: dict[str, PlannedCall] = {}
    for number, (calls, required, exclusive, repeats) in enumerate(step for step in steps if step[0]):
        for call in (call for call in calls if call.key not in planned):
            default = required and call is calls[0]
            planned[call.key] = PlannedCall(
                call=call.key, step=number, default=default, exclusive=exclusive, repeats=repeats if default else 1
            )
    harness = PlannedHarness(name=name, shape="pipeline", entry=entry.key, calls=[*planned.values()], weight=1)
    return harness, [key for key in planned if key not in plain]


def calls_to_probe(planned: PlannedHarness, knowledge: Knowledge) -> list[Call]:
    """With the functions that only ask something of its objects, since guards are made of those."""
    calls = [knowledge.catalog.calls[each.call] for each in planned.calls]
    kinds = {kind for call in calls for kind in call.needs}
    questions = [
        call
        for call in knowledge.usable
        if len(call.arguments) == 1 and call.needs and call.needs[0] in kinds and call.function.result.is_number
        and (call.name in words.GETS or call.name in words.COUNTS or "type" in call.name.lower())
    ]  # fmt: skip
    return satisfiable(list(dict.fromkeys([*calls, *questions[:MAX_QUESTIONS]])))


def _parsers(calls: list[Call]) -> list[Call]:
    reading = [call for call in calls if call.is_fed and call.name in words.DECODES and call.name not in words.ENCODES]
    most = max((call.reach.bit_count() for call in reading), default=0)
    slow = ("path_in", "descriptor_in", "stream_in", "callback", "cpp_stream_in")
    return sorted(
        reading, key=lambda call: (3 * call.reach.bit_count() < most, call.has_role(*slow), len(call.arguments))
    )[:MAX_FILLERS]


def _may_matter(call: Call, entry: Call) -> bool:
    """It changes an object, or leads to a part of one."""
    leads_on = bool(set(call.makes) & set(entry.needs)) and call.name not in words.COPIES
    return leads_on or (call.name in words.SETS and call.name not in words.REMOVES)


def _order(call: Call, entry: Call) -> tuple[int, bool, int, str]:
    alike = words.shared_words(call.name, entry.function.doc if is_adapter(entry.function) else entry.name)
    return -alike, not set(call.makes) & set(entry.needs), len(call.arguments), call.key


def _destroys(call: Call, knowledge: Knowledge) -> bool:
    return knowledge.catalog.types.destroys(call.function)
