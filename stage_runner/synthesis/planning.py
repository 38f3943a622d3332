"""Choosing the harnesses, and saying why each public function is or is not in one."""

from collections import defaultdict

from stage_runner.contracts.plan import ExecutionPlan, PlannedCall, PlannedHarness, Target
from stage_runner.synthesis.calls import Call, satisfiable, union_of
from stage_runner.synthesis.candidates import Candidate, makers_for
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.pipelines import plan_pipelines
from stage_runner.synthesis.words import identifier

MAX_SEQUENCE_CALLS = 400
MAX_SEQUENCES = 6


def plan_harnesses(knowledge: Knowledge, candidates: list[Candidate], earlier: ExecutionPlan) -> ExecutionPlan:
    """A pipeline that was planned before keeps its entry and its name, and so its corpus."""
    kept = {harness.entry for harness in earlier.harnesses}
    for candidate in candidates:
        candidate.score *= 1.5 if candidate.entry.key in kept else 1
    pipelines = plan_pipelines(candidates, knowledge)
    total = sum(pipeline.weight for pipeline in pipelines)
    for pipeline in pipelines:
        pipeline.weight = round(max(pipeline.weight / total, 0.02), 3)
    return ExecutionPlan(harnesses=[*pipelines, *_sequences(knowledge, pipelines)])


def _sequences(knowledge: Knowledge, pipelines: list[PlannedHarness]) -> list[PlannedHarness]:
    probed = satisfiable([call for call in knowledge.usable if call.key in knowledge.ownership.effects])
    groups = sorted(_groups(probed).items(), key=lambda group: -union_of(group[1]).bit_count())[:MAX_SEQUENCES]
    planned = []
    for label, calls in groups:
        keys = {call.key for call in calls}
        scripts = ([each for each in pipeline.calls if each.default] for pipeline in pipelines)
        script = next((script for script in scripts if {each.call for each in script} <= keys), [])
        first = {each.call: each.model_copy(update={"step": 0, "exclusive": False}) for each in script}
        rest = [PlannedCall(call=call.key) for call in calls if call.key not in first]
        weight = round(2 * union_of(calls).bit_count() / max(union_of(probed).bit_count(), 1), 3)
        planned.append(
            PlannedHarness(name=label, shape="sequence", calls=[*first.values(), *rest], weight=max(weight, 0.05))
        )
    return planned


def _groups(calls: list[Call]) -> dict[str, list[Call]]:
    """One harness a language, so that objects and output flow between all calls; a large API goes by headers."""
    groups: dict[str, list[Call]] = {}
    languages = {call.language for call in calls}
    for language in sorted(languages):
        by_header = defaultdict(list)
        for call in calls:
            if call.language == language:
                by_header[call.function.header].append(call)
        name = "api_sequence_cpp" if language == "c++" and len(languages) > 1 else "api_sequence"
        for header, declared in by_header.items():
            if name in groups and len(groups[name]) + len(declared) > MAX_SEQUENCE_CALLS:
                name = f"{identifier(header)[:80]}_sequence"
            groups.setdefault(name, []).extend(declared)
    for members in groups.values():
        missing = {kind for call in members for kind in call.needs} - {kind for call in members for kind in call.makes}
        for kind in sorted(missing, key=lambda each: each.key):
            members += [each[0] for each in makers_for([kind], calls) or [] if each[0] not in members]
    return {name: usable for name, members in groups.items() if (usable := satisfiable(members))}


def describe_targets(knowledge: Knowledge, candidates: list[Candidate], plan: ExecutionPlan) -> list[Target]:
    catalog = knowledge.catalog
    scored = {candidate.entry.function.symbol: candidate for candidate in candidates}
    planned = {catalog.calls[each.call].function.symbol for harness in plan.harnesses for each in harness.calls}
    calls = {call.function.symbol: call for call in catalog.calls.values()}
    targets = []
    for function in catalog.api.functions:
        target = Target(function=function.name, symbol=function.symbol)
        if candidate := scored.get(function.symbol):
            target.score, target.reasons = round(candidate.score, 4), candidate.reasons
        if call := calls.get(function.symbol):
            target.roles = {each.param.name: f"{each.role}: {each.evidence}" for each in call.arguments}
        if function.symbol not in planned:
            waiting = "no usable function makes its objects" if knowledge.ownership.effects else "it is not probed yet"
            target.left_out = (knowledge.objection_to(call) or waiting) if call else catalog.left_out[function.symbol]
        targets.append(target)
    return sorted(targets, key=lambda target: -target.score)
