"""Planning pipelines: create, set options, feed, drain, use the result."""

from dataclasses import dataclass

from stage_runner.contracts.plan import PlannedCall, PlannedHarness
from stage_runner.synthesis import words
from stage_runner.synthesis.calls import Call, Catalog, union_of
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.objects import ObjectType
from stage_runner.synthesis.words import identifier

MAX_PIPELINES = 8
MAX_ALTERNATIVES = 6
MAX_OPTIONS = 40
MAX_USES = 8
# Entries that share this much of their code read one format, and go in one harness.
SAME_FORMAT = 0.6
# A further pipeline must bring this share of the library's code that no earlier one reaches.
WORTHWHILE = 0.02
PULLS = 200
SIMPLE_ROLES = {"object", "number", "word", "constant", "callback", "struct", "struct_out", "scalar_out"}


@dataclass
class Candidate:
    entry: Call
    makers: list[list[Call]]  # for each object that it needs, in order, the calls that can make it
    drains: list[Call]
    score: float
    reasons: list[str]

    @property
    def reach(self) -> int:
        return union_of([self.entry, *(alternatives[0] for alternatives in self.makers), *self.drains[:1]])


def find_candidates(knowledge: Knowledge) -> list[Candidate]:
    """Every call that takes input and whose objects can be made, the most promising first."""
    calls = [call for call in knowledge.usable if knowledge.is_predictable(call)]
    entries = [call for call in calls if call.is_fed] or [call for call in calls if call.has_role("word", "key")]
    found = (_candidate(entry, calls, knowledge.catalog) for entry in entries or calls)
    return sorted(filter(None, found), key=lambda candidate: -candidate.score)


def plan_pipelines(candidates: list[Candidate], knowledge: Knowledge) -> list[PlannedHarness]:
    planned: list[PlannedHarness] = []
    covered, whole = 0, knowledge.catalog.whole_reach
    remaining = list(candidates)
    while remaining and len(planned) < MAX_PIPELINES:
        best = max(remaining, key=lambda each: each.score * _novelty(each.reach, covered))
        alike = [each for each in remaining if _same_format(best, each)]
        remaining = [each for each in remaining if each not in alike]
        fresh = (best.reach & ~covered).bit_count() / whole
        if not planned or fresh >= WORTHWHILE:
            planned.append(_pipeline(best, alike, knowledge, best.score * _novelty(best.reach, covered)))
            covered |= union_of([knowledge.catalog.calls[each.call] for each in planned[-1].calls])
    return planned


def makers_for(kinds: list[ObjectType], calls: list[Call], depth: int = 3) -> list[list[Call]] | None:
    """For each object, in the order of making, the calls that can make it, the plainest first."""
    chain: list[list[Call]] = []
    for kind in kinds:
        if any(kind in alternatives[0].makes for alternatives in chain):
            continue
        makers = [
            call for call in calls if kind in call.makes and not {kind, *kind.variants.values()} & set(call.needs)
        ]
        makers.sort(key=lambda call: (_awkwardness(call, kind), len(call.arguments), len(call.key)))
        for maker in makers if depth else ():
            missing = [need for need in maker.needs if not any(need in each[0].makes for each in chain)]
            if (before := makers_for(missing, calls, depth - 1)) is not None:
                alike = [each for each in makers if each.needs == maker.needs and each.makes == maker.makes]
                chain += [*before, [maker, *(each for each in alike if each is not maker and not each.is_fed)]]
                break
        else:
            return None
    return chain


def _awkwardness(call: Call, kind: ObjectType) -> int:
    creates = call.function.kind == "constructor" or call.name in words.CREATES or call.name in words.INITIALISES
    # An empty value of a class is its least useful one, where a derived class can stand in for it.
    empty = call.result_type is kind and call.function.kind == "constructor" and call.reach.bit_count() <= 8
    writes_instead = bool(kind.variants) and call.name in words.ENCODES
    return 4 * (not creates) + 2 * len(call.needs) + 2 * call.is_fed + empty + writes_instead


def _candidate(entry: Call, calls: list[Call], catalog: Catalog) -> Candidate | None:
    makers = makers_for(entry.needs, calls)
    if makers is None:
        return None
    made = [kind for alternatives in makers for kind in alternatives[0].makes]
    subject = made[: len(makers[0][0].makes)] if makers else entry.makes
    drains = [
        call
        for call in calls
        if call.name in words.DRAINS and not call.is_fed and call.needs and call.needs[0] in subject
        and call.name not in words.SETS and call.name not in words.GETS and call.name not in words.WRITES
        and not catalog.types.destroys(call.function) and not call.has_role("unsized") and call not in [m[0] for m in makers]
        and all(argument.role != "number" or argument.param.name not in words.SIZE for argument in call.arguments)
    ]  # fmt: skip
    drains.sort(key=lambda call: -call.reach.bit_count())
    drains = [call for call in drains if call.reach.bit_count() * 3 > drains[0].reach.bit_count()][:MAX_ALTERNATIVES]
    if drains and drains[0].reach.bit_count() * 4 < entry.reach.bit_count():
        drains = []
    if drains and (more := makers_for([kind for kind in drains[0].needs if kind not in made + entry.makes], calls)):
        makers += [each for each in more if not set(each[0].makes) <= set(made + entry.makes)]
    candidate = Candidate(entry, makers, drains, 0, [])
    share = candidate.reach.bit_count() / catalog.whole_reach
    candidate.score, candidate.reasons = max(share, 1e-4), [f"reaches about {share:.0%} of the library's code"]
    for factor, applies, reason in _judgements(entry):
        if applies:
            candidate.score *= factor
            candidate.reasons.append(reason)
    return candidate


def _judgements(entry: Call) -> list[tuple[float, bool, str]]:
    decodes = entry.name in words.DECODES or bool(entry.stream)
    return [
        (0.3, not decodes, "its name does not suggest that it reads a format"),
        (
            0.4,
            entry.name in words.ENCODES and entry.name not in words.DECODES,
            "it encodes, so most input is alike to it",
        ),
        (0.6, entry.has_role("path_in", "descriptor_in"), "input must go through a file"),
        (0.8, entry.has_role("stream_in", "cpp_stream_in"), "input must go through a stream"),
        (0.9, entry.has_role("callback"), "it needs callbacks"),
        (0.85, entry.has_role("text"), "input ends at its first zero byte"),
        (0.3, entry.has_role("unsized"), "it takes memory of no stated size"),
        (0.5, entry.function.deprecated is not None, "it is deprecated"),
    ]


def _novelty(reach: int, covered: int) -> float:
    return (reach & ~covered).bit_count() / max(reach.bit_count(), 1)


def _same_format(first: Candidate, second: Candidate) -> bool:
    one, other = first.entry, second.entry
    if one.needs != other.needs or one.makes != other.makes or first.drains[:1] != second.drains[:1]:
        return False
    return (
        one is other
        or (first.reach & second.reach).bit_count() > SAME_FORMAT * (first.reach | second.reach).bit_count()
    )


def _pipeline(best: Candidate, alike: list[Candidate], knowledge: Knowledge, weight: float) -> PlannedHarness:
    calls = [call for call in knowledge.usable if knowledge.is_predictable(call)]
    fed = [best.entry, *(each.entry for each in alike if each is not best and each.score * 4 > best.score)]
    early = [each for each in best.makers if not set(each[0].needs) & set(best.entry.makes)]
    late = [each for each in best.makers if each not in early]
    configured = [kind for alternatives in early for kind in alternatives[0].makes]
    results = [kind for call in [best.entry, *best.drains[:1]] for kind in call.makes] or configured
    options = [
        call for call in calls if _is_option(call, configured) and not knowledge.catalog.types.destroys(call.function)
    ]
    uses = [call for call in calls if _is_use(call, results)]
    uses.sort(
        key=lambda call: (
            call.name not in words.WRITES,
            call.has_role("stream_out", "path_out", "descriptor_out", "callback"),
            -call.reach.bit_count(),
        )
    )
    steps = [
        *((alternatives[:MAX_ALTERNATIVES], True) for alternatives in early),
        (sorted(options, key=lambda call: -call.reach.bit_count())[:MAX_OPTIONS], False),
        (fed[:MAX_ALTERNATIVES], True),
        *((alternatives[:MAX_ALTERNATIVES], True) for alternatives in late),
        (best.drains, True),
        (uses[:MAX_USES], True),
    ]
    planned: dict[str, PlannedCall] = {}
    for number, (alternatives, required) in enumerate(step for step in steps if step[0]):
        for call in alternatives:
            pulls = call in best.drains and (call.has_role("storage_out") or "next" in words.words_of(call.name))
            default = required and call is alternatives[0]
            planned.setdefault(
                call.key, PlannedCall(call=call.key, step=number, default=default, repeats=PULLS if pulls else 1)
            )
    name = identifier(best.entry.function.name)[:100] + (f"_{best.entry.id:04X}" if "(" in best.entry.key else "")
    return PlannedHarness(name=name, shape="pipeline", entry=best.entry.key, calls=[*planned.values()], weight=weight)


def _is_option(call: Call, kinds: list[ObjectType]) -> bool:
    sets = {"set", "use", "enable", "disable"} & set(words.words_of(call.name))
    simple = all(argument.role in SIMPLE_ROLES for argument in call.arguments)
    return (
        bool(sets)
        and simple
        and len(call.needs) == 1
        and call.needs[0] in kinds
        and not call.is_fed
        and not call.outputs
    )


def _is_use(call: Call, kinds: list[ObjectType]) -> bool:
    writes = (call.name in words.WRITES and call.name not in words.SETS) or call.name in words.COPIES
    usable = not call.is_fed and not call.has_role("unsized") and call.name not in words.REMOVES
    return writes and usable and len(call.needs) == 1 and call.needs[0] in kinds
