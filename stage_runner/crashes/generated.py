"""Evidence about a generated harness, from experiments on its calls and the addresses that they were given."""

from dataclasses import dataclass, replace
from functools import partial

from stage_runner.contracts.crashes import Evidence, Side, Trace
from stage_runner.contracts.ownership import Constraint
from stage_runner.crashes import call_rules
from stage_runner.crashes.arguments import innermost_call
from stage_runner.crashes.case import Case
from stage_runner.crashes.evidence import entry_of
from stage_runner.crashes.intake import revision_of
from stage_runner.crashes.proof.scene import Scene
from stage_runner.crashes.proof.standard import prove
from stage_runner.crashes.replay import Replay, Replayer
from stage_runner.crashes.signature import plain_name
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.counterfactual import Explanation, explain
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.program import decode
from stage_runner.synthesis.traces import CallTrace, Slot, Value, parse_trace
from stage_runner.synthesis.words import identifier

TRACING_SECONDS = 0.1
# A call that pipelines rest on is given up only when its misuse is what the fuzzer mostly meets.
COMMON_HITS = 100
PRECONDITION_DEPTH = 2  # the public function, or one that it calls
ARGUMENT_RULES = ("not_null", "exclude", "small", "default")


@dataclass
class CallFindings:
    data: bytes  # with only the calls that the crash needs
    spelled_out: list[str]
    calls: list[Call]
    evidence: Evidence
    constraint: Constraint | None


def traced_run(replayer: Replayer, data: bytes) -> tuple[Replay, CallTrace]:
    replay = replayer.run(data, cpu_limit=replayer.cpu_limit + TRACING_SECONDS, traced=True)
    return replay, parse_trace("".join(replay.output.split("\nRunning: ")[:2]))


def longest_argument(replayer: Replayer, data: bytes) -> int:
    values = (value for call in traced_run(replayer, data)[1].calls for value in call.values.values())
    return max((len(value) for value in values if isinstance(value, bytes)), default=0)


def examine_calls(case: Case, replayer: Replayer) -> CallFindings:
    knowledge = case.bench.knowledge
    runs: dict[bytes, Replay] = {}

    def trace_of(data: bytes) -> CallTrace:
        runs[data], calls = traced_run(replayer, data)
        return calls

    def still_crashes(data: bytes) -> bool:
        return replayer.resembles(replayer.run(data))

    screen = partial(replayer.screen, is_wanted=replayer.resembles)
    is_quick = replayer.expected.family not in ("timeout", "out-of-memory")
    explained = explain(knowledge, case.bench.plan, case.data, still_crashes, trace_of, screen if is_quick else None)
    calls, trace = explained.trace, runs[explained.data].trace or replayer.expected
    side, reason, constraint = _weigh(Scene(case, replayer, decode(explained.data), calls, trace), explained)
    evidence = Evidence(points_to=side, source="experiment", text=f"{explained.evidence[0]} {reason}")
    return CallFindings(
        explained.data, _spell_out(knowledge, calls), call_rules.calls_of(knowledge, calls), evidence, constraint
    )


def _weigh(scene: Scene, explained: Explanation) -> tuple[Side, str, Constraint | None]:
    """The counterfactuals' verdict, corrected by what the report shows of the memory concerned."""
    case, knowledge, calls, trace = scene.case, scene.knowledge, scene.calls, scene.trace
    constraint = explained.constraint
    if mismatch := call_rules.wrong_deallocator(knowledge, calls, trace):
        return "harness", mismatch.evidence, mismatch
    if misuse := call_rules.lifetime_misuse(knowledge, calls, trace) or call_rules.guessed_null(
        knowledge, calls, trace
    ):
        return "harness", misuse, constraint
    if constraint and constraint.kind in ARGUMENT_RULES:
        return "harness", explained.evidence[1], constraint
    if ignored := call_rules.ignored_failure(case, calls):
        return "harness", ignored.evidence, ignored
    if trace.family == "abort" and explained.proper_use == "data":
        side: Side = "harness" if len(innermost_call(trace.stack)) <= PRECONDITION_DEPTH else "neither"
        return side, "No pipeline calls it so, and the check that fails may be a precondition.", None
    if call_rules.leaks_from_harness_allocator(trace) and explained.proper_use:
        return "neither", "The block came from the harness's own allocator, which may not have freed it as asked.", None
    if explained.proper_use:
        return *prove(scene, explained.evidence[1]), None
    if unreleased := call_rules.unreleased_by_callback(knowledge, calls, trace):
        return "harness", unreleased.evidence, unreleased
    if call_rules.only_reads_what_was_parsed(case, calls, trace):
        return *prove(scene, "They only read what was parsed, and the last is one that takes any such object."), None
    if call_rules.breaks_itself(knowledge, calls, trace):
        reason = "They work on one live object, with ordinary arguments, and their documentation asks for no order; "
        return *prove(scene, f"{reason}the memory concerned is that object's own.", is_of_the_calls=True), None
    return "harness" if constraint else "neither", explained.evidence[1], constraint


def is_already_cured(case: Case, replayer: Replayer) -> bool:
    """The sample comes from a harness that has been fixed since. Learning from it again would only widen the rule."""
    current = case.bench.folder.binary(case.harness.name)
    if case.harness.status != "ready" or revision_of(current) == case.sample.revision:
        return False
    replay = replace(replayer, binary=current).run(case.data)
    return replay.ran and replay.trace is None


def last_resort(
    case: Case, trace: Trace, reason: str, made: list[Call], *, is_forbidden: bool = False
) -> list[Constraint]:
    """For misuse that no narrower rule describes: do without the call that faults, or else another of those `made`."""
    entry = entry_of(trace.stack)
    known = made or case.bench.knowledge.catalog.calls.values()
    faulting = [call for call in known if entry and call.name == plain_name(entry.function)]
    if entry is None:  # the harness failed while it prepared a call
        steps = {plain_name(frame.function) for frame in trace.stack}
        calls = case.bench.knowledge.catalog.calls.values()
        faulting = [call for call in calls if f"call_{identifier(call.function.name)}" in steps]
    spared = set() if is_forbidden or case.crash.times_seen >= COMMON_HITS else call_rules.essential_calls(case)
    # All else rests on the calls that pipelines make, so one of those is given up only for a fault in itself.
    lesser = [call for call in made if call.key not in call_rules.essential_calls(case)]
    others = sorted(lesser, key=lambda call: call.is_fed)[-1:]
    keys = dict.fromkeys(call.key for call in faulting or others if call.key not in spared)
    return [Constraint(call=key, kind="avoid", evidence=reason) for key in keys]


def _spell_out(knowledge: Knowledge, calls: CallTrace, limit: int = 40) -> list[str]:
    def shown(value: Value) -> str:
        if isinstance(value, bytes):
            return repr(value[:24])[1:] + (f"... ({len(value)} bytes)" if len(value) > 24 else "")
        return f"object{value.index}" if isinstance(value, Slot) else "NULL" if value is None else str(value)

    lines = []
    for traced, call in zip(calls.calls, call_rules.calls_of(knowledge, calls), strict=True):
        results = "".join(f"object{slot.index} = " for slot in traced.kept if slot)
        lines.append(f"{results}{call.function.name}({', '.join(shown(v) for _, v in sorted(traced.values.items()))})")
    return lines if len(lines) <= limit else [*lines[: limit // 2], "...", *lines[-limit // 2 :]]
