"""The calls that could head a pipeline, scored by how much code input may reach through them."""

from dataclasses import dataclass, field

from stage_runner.synthesis import words
from stage_runner.synthesis.calls import Call, Catalog, union_of
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.objects import ObjectType
from stage_runner.synthesis.priors import may_change

MAX_DRAINS = 6
MAX_CHAIN = 3
TRIVIAL_REACH = 8
OFTEN = 50


@dataclass
class Candidate:
    entry: Call
    makers: list[list[Call]]  # for each object that it needs, in order, the calls that can make it
    drains: list[Call]  # what does the work, where the entry only hands the input over
    score: float = 0
    reasons: list[str] = field(default_factory=list)

    @property
    def reach(self) -> int:
        return union_of([self.entry, *(alternatives[0] for alternatives in self.makers), *self.drains[:1]])


def find_candidates(knowledge: Knowledge) -> list[Candidate]:
    """Every call that takes input and whose objects can be made, the most promising first."""
    calls = knowledge.predictable
    entries = [call for call in calls if call.is_fed] or [call for call in calls if call.has_role("word", "key")]
    found = (_candidate(entry, calls, knowledge.catalog) for entry in entries or calls)
    return sorted(filter(None, found), key=lambda candidate: -candidate.score)


def makers_for(kinds: list[ObjectType], calls: list[Call], depth: int = MAX_CHAIN) -> list[list[Call]] | None:
    """For each object, in the order of making, the calls that can make it, the plainest first."""
    chain: list[list[Call]] = []
    for kind in kinds:
        if any(kind in alternatives[0].makes for alternatives in chain):
            continue
        itself = {kind, *kind.variants.values()}
        makers = [call for call in calls if kind in call.makes and not itself & set(call.needs)]
        makers.sort(key=lambda call: (_awkwardness(call, kind), len(call.arguments), len(call.key)))
        for maker in makers if depth else ():
            missing = [need for need in maker.needs if not any(need in each[0].makes for each in chain)]
            if (before := makers_for(missing, calls, depth - 1)) is not None:
                alike = [each for each in makers if each.needs == maker.needs and each.makes == maker.makes]
                chain += [
                    *before,
                    [maker, *(each for each in alike if each is not maker and not (each.is_fed or each.is_guessed))],
                ]
                break
        else:
            return None
    return chain


def _awkwardness(call: Call, kind: ObjectType) -> int:
    is_constructor = call.function.kind == "constructor"
    creates = is_constructor or call.name in words.CREATES or call.name in words.INITIALISES
    # An empty value of a class is its least useful one, where a derived class can stand in for it.
    empty = is_constructor and call.result_type is kind and call.reach.bit_count() <= TRIVIAL_REACH
    writes_instead = bool(kind.variants) and call.name in words.ENCODES
    # Input can describe a valid object, and a struct of guessed numbers seldom does.
    supplied = 2 * call.is_fed + 3 * (call.has_role("struct") and not creates)
    return 8 * call.is_guessed + 4 * (not creates) + 2 * len(call.needs) + supplied + empty + writes_instead


def _candidate(entry: Call, calls: list[Call], catalog: Catalog) -> Candidate | None:
    makers = makers_for(entry.needs, calls)
    if makers is None:
        return None
    subject = makers[0][0].makes if makers else entry.makes
    drains = [call for call in calls if _drains(call, subject, entry) and not catalog.types.destroys(call.function)]
    drains.sort(key=lambda call: (call.has_role("unsized"), -call.reach.bit_count()))
    most = drains[0].reach.bit_count() if drains else 0
    drains = [call for call in drains if call.reach.bit_count() * 3 > most and most * 4 > entry.reach.bit_count()]
    if entry.name in words.SETS and (named := [call for call in drains if call.name in words.DRAINS]):
        drains = named
    elif entry.objects and entry.reach.bit_count() * 3 > most:
        # The entry does the work itself, so only what collects its result is of use.
        drains = [call for call in drains if call.makes or "finish" in words.words_of(call.name)]
    made = {kind for call in [entry, *(alternatives[0] for alternatives in makers)] for kind in call.makes}
    more = makers_for([kind for call in drains[:1] for kind in call.needs if kind not in made], calls) or []
    makers += [alternatives for alternatives in more if not made.issuperset(alternatives[0].makes[-1:])]
    candidate = Candidate(entry, makers, drains[:MAX_DRAINS])
    share = candidate.reach.bit_count() / catalog.whole_reach
    candidate.score, candidate.reasons = max(share, 1e-4), [f"reaches about {share:.0%} of the library's code"]
    if catalog.is_tangled:
        times = entry.function.times_called
        candidate.score *= (times + 1) / (times + OFTEN)
        candidate.reasons.append(f"reach says little here, and the repository calls it {times} times")
    for factor, applies, reason in _drawbacks(entry):
        if applies:
            candidate.score *= factor
            candidate.reasons.append(reason)
    return candidate


def _drains(call: Call, subject: list[ObjectType], entry: Call) -> bool:
    if not call.needs or call.needs[0] not in subject or set(call.makes) & set(subject):
        return False
    other_work = any(call.name in verbs for verbs in (words.SETS, words.GETS, words.WRITES, words.REMOVES))
    told_a_size = any(each.role == "number" and each.param.name in words.SIZE for each in call.arguments)
    does_the_work = call.name in words.DRAINS or (
        len(call.arguments) == 1
        and call.reach.bit_count() > 2 * entry.reach.bit_count()
        and call.name not in words.COPIES
        and may_change(call)
    )
    return does_the_work and not (call.is_fed or other_work or told_a_size)


def _drawbacks(entry: Call) -> list[tuple[float, bool, str]]:
    decodes, encodes = entry.name in words.DECODES, entry.name in words.ENCODES
    builds_from_text = entry.function.kind == "constructor"
    is_named_as_path = any(each.role == "text" and each.param.name in words.PATH for each in entry.arguments)
    return [
        (0.3, not (decodes or entry.stream or builds_from_text), "its name does not suggest that it reads a format"),
        (0.4, encodes and not decodes, "it encodes, so most inputs are alike to it"),
        (0.2, is_named_as_path, "its input is named like the path of a file"),
        (0.6, entry.has_role("path_in", "descriptor_in"), "input must go through a file"),
        (0.8, entry.has_role("stream_in", "cpp_stream_in"), "input must go through a stream"),
        (0.7, entry.has_role("callback"), "it needs callbacks"),
        (0.85, entry.has_role("text"), "input ends at its first zero byte"),
        (0.7, sum(each.role == "data" for each in entry.arguments) > 1, "it takes more than one input"),
        (0.2, entry.has_role("unsized", "null"), "it takes memory of no stated size or purpose"),
        (0.5, entry.function.deprecated is not None, "it is deprecated"),
    ]
