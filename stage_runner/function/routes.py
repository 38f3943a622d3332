"""The public functions that lead to the target, for when calling it directly is impossible, poor or unconvincing."""

import re
from collections import defaultdict, deque

from stage_runner.function.study import Study
from stage_runner.knowledge.references import References, Symbol
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.candidates import Candidate, find_candidates
from stage_runner.synthesis.knowledge import Knowledge

MAX_NEAREST = 2
MAX_PIPELINES = 2


def public_routes(study: Study, knowledge: Knowledge, references: References) -> list[Call | Candidate]:
    """In the order to try them: the nearest callers take turns with the pipelines that reach it."""
    distances = _distances(study, references)
    own = study.definition.name

    def distance(call: Call) -> int | None:
        named = [at for at, site in enumerate(study.callers) if call.function.name.endswith(site.caller)]
        is_inline = call.function.symbol not in references.globals
        return 1 if is_inline and named else distances.get(call.function.symbol)

    callers = [call for call in knowledge.usable if distance(call) is not None and call.function.name != own]
    callers.sort(
        key=lambda call: (call.is_guessed, distance(call), not call.is_fed, len(call.needs), len(call.arguments))
    )
    nearest = list({call.function.name: call for call in reversed(callers)}.values())
    nearest = sorted(nearest, key=callers.index)[:MAX_NEAREST]
    pipelines: list[Candidate] = []
    for candidate in find_candidates(knowledge):
        leads = any(distance(call) is not None for call in [candidate.entry, *candidate.drains[:1]])
        is_new = all(
            (candidate.reach & each.reach).bit_count() < 0.8 * candidate.reach.bit_count() for each in pipelines
        )
        if leads and is_new and len(pipelines) < MAX_PIPELINES and candidate.entry.function.name != own:
            pipelines.append(candidate)
    nearest = [call for call in nearest if all(call is not each.entry for each in pipelines)]
    routes: list[Call | Candidate] = []
    for turn in range(max(MAX_NEAREST, MAX_PIPELINES)):
        routes += [*nearest[turn : turn + 1], *pipelines[turn : turn + 1]]
    return routes


def symbols_named(name: str, references: References) -> list[Symbol]:
    parts = name.split("::")[-2:]
    mangled = re.compile("L?".join(f"{len(part)}{re.escape(part)}" for part in parts))
    return [
        each
        for each in references.defined
        if each.name == name or (each.name.startswith("_Z") and mangled.search(each.name))
    ]


def _distances(study: Study, references: References) -> dict[str, int]:
    """Of the global symbols, in calls. A function that was inlined has no symbol, so its callers stand in for it."""
    depths = {study.definition.name: 0}
    for site in study.callers:
        if site.callee in depths and (depths[site.callee] == 0 or not symbols_named(site.callee, references)):
            depths.setdefault(site.caller, depths[site.callee] + 1)
    users = defaultdict(list)
    for symbol in references.defined:
        for used in symbol.calls + symbol.mentions:
            users[used].append(symbol)
    found = {symbol: depth for name, depth in reversed(depths.items()) for symbol in symbols_named(name, references)}
    queue = deque(sorted(found, key=found.__getitem__))
    while queue:
        for user in users[symbol := queue.popleft()]:
            if user not in found:
                found[user] = found[symbol] + 1
                queue.append(user)
    return {symbol.name: depth for symbol, depth in found.items() if symbol.is_global}
