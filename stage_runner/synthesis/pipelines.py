"""Planning pipelines: create, set options, feed, drain, use the result."""

from stage_runner.contracts.plan import PlannedCall, PlannedHarness
from stage_runner.synthesis import words
from stage_runner.synthesis.calls import Call, union_of
from stage_runner.synthesis.candidates import Candidate
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.objects import ObjectType
from stage_runner.synthesis.priors import is_pull
from stage_runner.synthesis.words import identifier, words_of

MAX_PIPELINES = 8
TANGLED_PIPELINES = 3  # where the first would seem to reach all that the others do
MAX_ALTERNATIVES = 8
MAX_OPTIONS = 60
MAX_USES = 8
# Entries that share this much of their code read one format, and go in one harness.
SAME_FORMAT = 0.5
# A further pipeline must bring this share of the library's code that no earlier one reaches.
WORTHWHILE = 0.025
PULLS = 200
OPTION_VERBS = {"set", "use", "enable", "disable"}
OPTION_ROLES = {"object", "number", "word", "constant", "callback", "struct"}


def plan_pipelines(candidates: list[Candidate], knowledge: Knowledge) -> list[PlannedHarness]:
    planned: list[PlannedHarness] = []
    catalog, covered, remaining = knowledge.catalog, 0, list(candidates)

    def worth(candidate: Candidate) -> float:
        return candidate.score * (candidate.reach & ~covered).bit_count() / max(candidate.reach.bit_count(), 1) or 1e-6

    while remaining and len(planned) < MAX_PIPELINES:
        best = max(remaining, key=worth)
        alike = [each for each in remaining if _same_format(best, each, catalog.is_tangled)]
        remaining = [each for each in remaining if each not in alike]
        if planned and best.entry.is_guessed:
            continue
        if not planned or (best.reach & ~covered).bit_count() >= WORTHWHILE * catalog.whole_reach:
            planned.append(_pipeline(best, alike, knowledge, worth(best)))
            if not catalog.is_tangled or len(planned) == TANGLED_PIPELINES:
                covered |= union_of([catalog.calls[each.call] for each in planned[-1].calls])
    return planned


def _same_format(first: Candidate, second: Candidate, is_tangled: bool) -> bool:
    one, other = first.entry, second.entry
    if one.needs != other.needs or one.makes != other.makes or first.drains[:1] != second.drains[:1]:
        return False
    if is_tangled:
        return _stem(one) == _stem(other)
    return (
        one is other
        or (first.reach & second.reach).bit_count() > SAME_FORMAT * (first.reach | second.reach).bit_count()
    )


def _stem(call: Call) -> list[str]:
    """Its name, less what tells versions and widths apart."""
    return [word for word in words_of(call.name) if len(word) > 2 and not word.isdigit()]


def _pipeline(best: Candidate, alike: list[Candidate], knowledge: Knowledge, weight: float) -> PlannedHarness:
    calls, entry = knowledge.predictable, best.entry
    fed = [
        entry,
        *(
            each.entry
            for each in alike
            if each is not best and each.score * 4 > best.score and not each.entry.is_guessed
        ),
    ]
    early = [alternatives for alternatives in best.makers if not set(alternatives[0].needs) & set(entry.makes)]
    late = [alternatives for alternatives in best.makers if alternatives not in early]
    configured = [kind for alternatives in early for kind in alternatives[0].makes]
    options = sorted((call for call in calls if _is_option(call, configured)), key=lambda call: -call.reach.bit_count())
    results = [*(kind for call in [entry, *best.drains[:1]] for kind in call.makes), *configured]
    uses = sorted((call for call in calls if _is_use(call, results)), key=_use_order)
    preparers = [knowledge.catalog.calls[key] for key in knowledge.preparers_of(entry)]
    preparers = sorted((call for call in preparers if call in calls), key=lambda call: call.is_fed)[:1]
    is_stream = bool(entry.objects) and not entry.makes and entry.name not in words.SETS
    # Each step's calls, whether the first runs by default, and whether only one may run.
    steps = [
        *((alternatives[:MAX_ALTERNATIVES], True, True) for alternatives in early),
        (preparers, True, True),
        (options[:MAX_OPTIONS], False, False),
        (fed[:MAX_ALTERNATIVES], True, not is_stream),
        *((alternatives[:MAX_ALTERNATIVES], True, True) for alternatives in late),
        (best.drains, True, True),
        (uses[:MAX_USES], True, False),
    ]
    planned: dict[str, PlannedCall] = {}
    for number, (alternatives, required, exclusive) in enumerate(step for step in steps if step[0]):
        for call in (call for call in alternatives if call.key not in planned):
            planned[call.key] = PlannedCall(
                call=call.key,
                step=number,
                default=required and call is alternatives[0],
                exclusive=exclusive,
                repeats=PULLS if call in best.drains and is_pull(call) else 1,
            )
    name = identifier("::".join(dict.fromkeys(entry.function.name.split("::")[-2:])))[:100]
    if any(each.function.name == entry.function.name and each not in fed and each.is_fed for each in calls):
        name += f"_{entry.id:04X}"
    return PlannedHarness(name=name, shape="pipeline", entry=entry.key, calls=[*planned.values()], weight=weight)


def _is_option(call: Call, kinds: list[ObjectType]) -> bool:
    sets = OPTION_VERBS & set(words_of(call.name)) and all(each.role in OPTION_ROLES for each in call.arguments)
    return bool(sets) and len(call.needs) == 1 and call.needs[0] in kinds and not call.is_fed and not call.outputs


def _is_use(call: Call, kinds: list[ObjectType]) -> bool:
    other_work = any(call.name in verbs for verbs in (words.SETS, words.GETS, words.REMOVES))
    sinks = ("buffer", "callback", "stream_out", "path_out", "descriptor_out", "cpp_stream_out")
    produces = call.outputs or call.has_role(*sinks) or call.function.result.kind == "record"
    prints = call.name in words.SURELY_WRITES and not call.has_role("struct", "key")
    reads = (call.name in words.WRITES or call.name in words.COPIES) and bool(produces or prints)
    usable = not (call.is_fed or other_work or call.is_guessed)
    return reads and usable and len(call.needs) == 1 and call.needs[0] in kinds


def _use_order(call: Call) -> tuple[bool, bool, int]:
    is_slow = call.has_role("stream_out", "path_out", "descriptor_out", "callback")
    return call.name not in words.WRITES, is_slow, -call.reach.bit_count()
