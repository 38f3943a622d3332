"""The public functions that lead to the target, for when calling it directly is impossible, poor or unconvincing."""

import re
from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import PurePosixPath

from stage_runner.contracts.function import Setting
from stage_runner.contracts.plan import PlannedHarness
from stage_runner.function.study import Study
from stage_runner.knowledge.callers import find_callers
from stage_runner.knowledge.references import References, Symbol
from stage_runner.synthesis import words
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.candidates import find_candidates
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.pipelines import plan_pipelines
from stage_runner.toolchain.sources import is_auxiliary, is_peripheral

MAX_NEAREST = 2
MAX_PIPELINES = 2


@dataclass(frozen=True)
class Route:
    entry: Call
    is_pipeline: bool = False  # the whole one that `fuzz` would write, and not just what the entry needs


def main_pipelines(knowledge: Knowledge) -> list[PlannedHarness]:
    return plan_pipelines(find_candidates(knowledge), knowledge)


def public_routes(study: Study, knowledge: Knowledge, references: References) -> list[Route]:
    """In the order to try them: the pipelines that reach it take turns with its nearest callers."""
    distances, calls = _distances(study, references), knowledge.catalog.calls
    own, callers = study.definition.name, {site.caller for site in study.direct_callers}

    def distance(call: Call) -> int | None:
        if call.function.symbol in references.globals:
            return distances.get(call.function.symbol)
        return 1 if any(f"::{call.function.name}".endswith(f"::{each}") for each in callers) else None  # it is inline

    def order(call: Call) -> tuple[bool, int | None, bool, int, int]:
        return call.is_guessed, distance(call), not call.is_fed, len(call.needs), len(call.arguments)

    def leads(pipeline: PlannedHarness, *, by_default: bool) -> bool:
        return any(distance(calls[each.call]) is not None for each in pipeline.calls if each.default or not by_default)

    leading = [each for each in main_pipelines(knowledge) if leads(each, by_default=False)]
    leading.sort(key=lambda each: not leads(each, by_default=True))
    pipelines = [Route(calls[each.entry], is_pipeline=True) for each in leading[:MAX_PIPELINES]]
    nearest: dict[str, Route] = {}
    taken = {own, *(each.entry.function.name for each in pipelines)}
    for call in sorted((call for call in knowledge.usable if distance(call) is not None), key=order):
        if call.function.name not in taken and len(nearest) < MAX_NEAREST:
            nearest.setdefault(call.function.name, Route(call))
    return [route for turn in zip_longest(pipelines, nearest.values()) for route in turn if route]


def doubt_about(entry: Call, study: Study, knowledge: Knowledge, setting: Setting | None) -> str:
    """Why a crash on valid-looking arguments of a public function may still not be the library's fault."""
    name = entry.function.name
    if setting == "excerpt":
        return "it was compiled apart from its tree and that tree's configuration"
    if entry.is_guessed:
        return f"the declaration of {name} does not say what some of its arguments must be"
    is_entry = any(planned.entry == entry.key for planned in main_pipelines(knowledge))
    reads_a_format = entry.name in words.DECODES or entry.stream or entry.function.kind == "constructor"
    if setting == "library" and reads_a_format and (is_entry or entry.has_role("data")):
        return ""
    # A header may declare a helper that counts on the checks which the library's own callers make first.
    definitions = study.index.functions_named(entry.name)
    sites = (site for each in definitions[:1] for site in find_callers(study.index, each, depth=1)[0])
    own = (site for site in sites if not (is_auxiliary(path := PurePosixPath(site.file)) or is_peripheral(path)))
    if caller := next(
        (site.caller for site in own if site.caller.rpartition("::")[2] not in ("main", entry.name)), None
    ):
        return f"the library itself calls {name}, in {caller}, and may check its arguments first"
    return ""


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
