"""Evidence about a generated harness, from experiments on its calls and the addresses that they were given."""

import re
from dataclasses import dataclass, field, replace

from stage_runner.contracts.crashes import Evidence, Trace
from stage_runner.contracts.ownership import RESULT, Constraint
from stage_runner.crashes.arguments import innermost_call
from stage_runner.crashes.case import Case
from stage_runner.crashes.evidence import DESTRUCTOR, entry_of
from stage_runner.crashes.intake import revision_of
from stage_runner.crashes.replay import Replay, Replayer
from stage_runner.crashes.signature import plain_name
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.counterfactual import explain
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.traces import CallTrace, Slot, TracedCall, Value, parse_trace

TRACING_SECONDS = 0.1
# A call that pipelines rest on is given up only when its misuse is what the fuzzer mostly meets.
COMMON_HITS = 100
MAX_MAKERS = 3
PRECONDITION_DEPTH = 2  # the public function, or one that it calls
ARGUMENT_RULES = ("not_null", "exclude", "small", "default")
OPAQUE_ROLES = ("unsized", "null", "callback", "struct", "storage_out", "object_address")
STATES_A_PROTOCOL = re.compile(r"(?i)\b(must|before|after|once|only|undefined|no longer|invalidat\w+|first call)\b")
SETS_UP = re.compile(r"(?i)init|open|start|begin|reset|attach")


@dataclass
class CallFindings:
    data: bytes  # with only the calls that the crash needs
    calls: list[str] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    constraint: Constraint | None = None


def traced_run(replayer: Replayer, data: bytes) -> tuple[Replay, CallTrace]:
    replay = replayer.run(data, cpu_limit=replayer.cpu_limit + TRACING_SECONDS, traced=True)
    return replay, parse_trace("".join(replay.output.split("\nRunning: ")[:2]))


def examine_calls(case: Case, replayer: Replayer) -> CallFindings:
    knowledge = case.bench.knowledge
    runs: dict[bytes, Replay] = {}

    def trace_of(data: bytes) -> CallTrace:
        runs[data], calls = traced_run(replayer, data)
        return calls

    def still_crashes(data: bytes) -> bool:
        return replayer.resembles(replayer.run(data))

    explained = explain(knowledge, case.bench.plan, case.data, still_crashes, trace_of)
    calls, trace = explained.trace, runs[explained.data].trace or replayer.expected
    findings = CallFindings(explained.data, _spell_out(knowledge, calls), constraint=explained.constraint)
    reason = " ".join(explained.evidence)
    side = "harness" if explained.constraint else "library" if explained.proper_use else "neither"
    if misuse := _lifetime_misuse(knowledge, calls, trace):
        side, reason = "harness", f"{misuse} {explained.evidence[0]}"
    elif trace.family == "abort" and explained.proper_use == "data":
        side = "harness" if len(innermost_call(trace.stack)) <= PRECONDITION_DEPTH else "neither"
        reason = f"{explained.evidence[0]} No pipeline calls it so, and the check that fails may be a precondition."
    elif (
        explained.constraint
        and explained.constraint.kind not in ARGUMENT_RULES
        and _breaks_itself(knowledge, calls, trace)
    ):
        side, findings.constraint = "library", None
        reason = f"{explained.evidence[0]} They work on one live object, with ordinary arguments, and their "
        reason += "documentation asks for no order; the memory concerned is that object's own."
    findings.evidence.append(Evidence.model_validate({"points_to": side, "source": "experiment", "text": reason}))
    return findings


def is_already_cured(case: Case, replayer: Replayer) -> bool:
    """The sample comes from a harness that has been fixed since. Learning from it again would only widen the rule."""
    current = case.bench.folder.binary(case.harness.name)
    if case.harness.status != "ready" or revision_of(current) == case.sample.revision:
        return False
    replay = replace(replayer, binary=current).run(case.data)
    return replay.ran and replay.trace is None


def last_resort(case: Case, trace: Trace, reason: str, *, even_if_essential: bool = False) -> list[Constraint]:
    """For misuse that no narrower rule describes: do not make the call."""
    bench, entry = case.bench, entry_of(trace.stack) or entry_of(trace.freed) or entry_of(trace.allocated)
    essential = {each.call for harness in bench.plan.harnesses for each in harness.calls if each.default}
    spare = set() if even_if_essential or case.crash.times_seen >= COMMON_HITS else essential
    calls = [
        call for call in bench.knowledge.catalog.calls.values() if entry and call.name == plain_name(entry.function)
    ]
    return [Constraint(call=call.key, kind="avoid", evidence=reason) for call in calls if call.key not in spare]


def _lifetime_misuse(knowledge: Knowledge, calls: CallTrace, trace: Trace) -> str | None:
    if trace.block is None or not calls.calls:
        return None
    start, end = trace.block
    slots = {slot.index for traced in calls.calls for slot in traced.kept if slot and start <= slot.address < end}
    destroyed = [each.slot for each in calls.destroyed]
    if trace.freed:
        in_use = destroyed[-1:] or [slot.index for slot in _objects(calls.calls[-1])]
        return "The harness passed an object that had already been freed." if slots & {*in_use} else None
    if trace.family != "leak":
        return None
    if slots and not slots & {*destroyed}:
        return "The leaked block is an object that the harness was given, and did not release."
    entry = entry_of(trace.stack)
    for call in _calls(knowledge, calls):
        made = knowledge.effects_of(call).made
        kept = [at for at, kind in call.outputs.items() if kind is None and not (at in made and made[at].owned)]
        if entry and kept and call.name == plain_name(entry.function):
            what = "result" if kept[0] == RESULT else "output"
            return f"The harness does not free the {what} of {call.name}, which allocated the leaked block."
    return None


def _breaks_itself(knowledge: Knowledge, calls: CallTrace, trace: Trace) -> bool:
    """An object's own functions, in an order that nothing forbids, corrupt or leak its own memory."""
    maker = entry_of(trace.stack if trace.family == "leak" else trace.allocated)
    if maker is None or trace.family not in ("memory", "leak"):
        return False
    made = {slot.index: traced for traced in calls.calls for slot in traced.kept if slot}
    receivers = set()
    for traced, call in zip(calls.calls, _calls(knowledge, calls), strict=True):
        effects, objects = knowledge.effects_of(call), _objects(traced)
        is_lifecycle = DESTRUCTOR.search(call.name) or SETS_UP.search(call.name)
        if call.has_role(*OPAQUE_ROLES) or (objects and (is_lifecycle or STATES_A_PROTOCOL.search(call.function.doc))):
            return False
        if any(use.pinned or use.spent for use in effects.uses.values()) or traced.escaped:
            return False
        if not all(
            effects.uses.get(each.position) and effects.uses[each.position].gone_when for each in call.objects[1:]
        ):
            return False
        sources = [made.get(slot.index) for slot in objects]
        if not all(source and not _objects(source) and _owns_result(knowledge, source) for source in sources):
            return False
        receivers |= {slot.index for slot in objects[:1]}
        # Where many functions make one type, its objects come in kinds, and a call may be meant for another kind.
        if not trace.freed and call.needs and len(knowledge.catalog.makers_of(call.needs[0])) > MAX_MAKERS:
            return False
    return len(receivers) == 1


def _owns_result(knowledge: Knowledge, traced: TracedCall) -> bool:
    made = knowledge.effects_of(knowledge.catalog.by_id[traced.id]).made.values()
    return all(each.owned and not each.shares for each in made)


def _objects(traced: TracedCall) -> list[Slot]:
    return [value for _, value in sorted(traced.values.items()) if isinstance(value, Slot)]


def _calls(knowledge: Knowledge, calls: CallTrace) -> list[Call]:
    return [knowledge.catalog.by_id[traced.id] for traced in calls.calls]


def _spell_out(knowledge: Knowledge, calls: CallTrace, limit: int = 40) -> list[str]:
    def shown(value: Value) -> str:
        if isinstance(value, bytes):
            return repr(value[:24])[1:] + (f"... ({len(value)} bytes)" if len(value) > 24 else "")
        return f"object{value.index}" if isinstance(value, Slot) else "NULL" if value is None else str(value)

    lines = []
    for traced, call in zip(calls.calls, _calls(knowledge, calls), strict=True):
        results = "".join(f"object{slot.index} = " for slot in traced.kept if slot)
        lines.append(f"{results}{call.function.name}({', '.join(shown(v) for _, v in sorted(traced.values.items()))})")
    return lines if len(lines) <= limit else [*lines[: limit // 2], "...", *lines[-limit // 2 :]]
