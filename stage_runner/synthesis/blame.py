"""From a minimal crashing list of calls to the rule that its caller broke, if there is one."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from stage_runner.contracts.ownership import Constraint
from stage_runner.contracts.plan import ExecutionPlan
from stage_runner.synthesis import words
from stage_runner.synthesis.callbacks import only_listens
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.fields import SMALL, USUAL_CAPACITY, Field
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.priors import may_change
from stage_runner.synthesis.suspects import Suspects
from stage_runner.synthesis.traces import CallTrace, Slot, Value

# Why the caller is in the right: it made a pipeline's calls, or a single call whose data alone decides.
ProperUse = Literal["pipeline", "data"]
# Every value of these is one that the API itself offers.
OFFERED = ("enum", "truth", "flags", "capacity")
DATA = ("data", "word")
MAX_EXCLUDED = 3
# How much longer than its input the output of an encoder may plausibly be.
MAX_EXPANSION = 8


@dataclass
class Need:
    call: Call
    field: Field
    value: Value
    is_ordinary: bool = False  # an everyday value crashes as well
    ignores_input: bool = False  # with this value it crashes whatever the input is


@dataclass
class Verdict:
    reason: str
    constraint: Constraint | None = None
    proper_use: ProperUse | None = None


def blame(knowledge: Knowledge, plan: ExecutionPlan, trace: CallTrace, needs: list[Need]) -> Verdict:
    calls = [knowledge.catalog.by_id[traced.id] for traced in trace.calls]
    if not calls:
        return Verdict("No call was made before the crash.")
    for position, call in enumerate(calls):
        # The first round's harnesses are written before probing has found this out.
        if (preparers := knowledge.preparers_of(call)) and all(each.key not in preparers for each in calls[:position]):
            reason = (
                f"{call.function.name} was called before {' or '.join(preparers)}, which probing showed it to need."
            )
            return Verdict(reason, Constraint(call=call.key, kind="only_after", other=preparers[0], evidence=reason))
    bare = _is_bare_pipeline(plan, calls, trace)
    suspects = Suspects(knowledge, plan, calls)
    for need in sorted(needs, key=lambda need: (need.value is None, need.field.role not in OFFERED))[::-1]:
        # An option that a plain call offers may only have set the scene for a less plain call.
        if _is_suspect(need, bare or (bool(suspects.unusual) and need.call not in suspects.unusual)):
            reason = f"It is cured by giving `{need.field.name}` of {need.call.function.name} its usual value"
            reason += f" in place of {'null' if need.value is None else repr(need.value)}."
            return Verdict(reason, _narrow(knowledge, need, reason))
    if bare:
        return Verdict("These calls are the plain way to use the library, with valid arguments.", None, "pipeline")
    if _depends_on_its_data(knowledge, calls, trace, needs):
        return Verdict(
            "Every argument is valid, and only the data given to the last call decides whether it crashes.",
            None,
            "data",
        )
    if constraint := suspects.constraint(crashed_in_last=not trace.calls[-1].returned):
        return Verdict(constraint.evidence, constraint)
    return Verdict("Only calls that pipelines make are involved, though not as one pipeline makes them.")


def _is_suspect(need: Need, bare: bool) -> bool:
    role = need.field.role
    # An object that was made in a mode which suits no input at all was made for other calls.
    if need.value is None or need.ignores_input:
        return True
    if role in DATA or role == "object":
        return False
    return not (bare and (role in OFFERED or need.is_ordinary))


def _narrow(knowledge: Knowledge, need: Need, reason: str) -> Constraint:
    constraint = Constraint(call=need.call.key, kind="default", argument=need.field.name, evidence=reason)
    role, value, known = need.field.role, need.value, knowledge.constraints
    excluded = len(known.on(need.call.key, "exclude", need.field.name))
    if value is None or role == "present":
        constraint.kind = "not_null"
    elif value != value:
        constraint.kind = "exclude"
    elif role == "enum" and isinstance(value, int) and excluded < 2 * MAX_EXCLUDED:
        constraint.kind, constraint.value = "exclude", value
    elif role in ("capacity", "answer", "truth"):
        pass
    # This may be known already, where the harness is older than the rule.
    elif isinstance(value, int | float) and not 0 <= value <= SMALL:
        constraint.kind = "small"
    elif value == 0 and role in ("number", "size"):
        constraint.kind, constraint.value = "exclude", 0
    return constraint


def _is_bare_pipeline(plan: ExecutionPlan, calls: list[Call], trace: CallTrace) -> bool:
    """In a pipeline's order, one call to a step, apart from feeding a stream, plain options and reading the result."""
    listed = dict.fromkeys((traced.record, call) for traced, call in zip(trace.calls, calls, strict=True))
    for harness in plan.harnesses:
        planned = {each.call: each for each in harness.calls}
        if harness.shape != "pipeline" or not all(call.key in planned for call in calls):
            continue
        steps = [planned[call.key].step for _, call in listed]
        required = {each.step for each in harness.calls if each.default}
        fed_step = planned[harness.entry].step
        repeated = {
            planned[key].step
            for key, times in Counter(call.key for call in calls).items()
            if times > 1 and planned[key].repeats == 1
        }
        repeated |= {step for step, times in Counter(steps).items() if times > 1 and step in required}
        streams = any(call.objects and not call.makes for call in calls if planned[call.key].step == fed_step)
        last_step = [call for call in calls if planned[call.key].step == harness.calls[-1].step != fed_step]
        only_read = all(call.name in words.WRITES or call.name in words.COPIES for call in last_step)
        reading = {harness.calls[-1].step} if only_read and not any(map(may_change, last_step)) else set()
        options = [call for call in calls if planned[call.key].step not in required]
        if (
            steps == sorted(steps)
            and fed_step in steps
            and repeated <= ({fed_step} if streams else set()) | reading
            and not any(call.has_role("callback") and not only_listens(call.function) for call in options)
            and not any(call.is_guessed for call in calls)
        ):
            return True
    return False


def _depends_on_its_data(knowledge: Knowledge, calls: list[Call], trace: CallTrace, needs: list[Need]) -> bool:
    """At most one call takes an object, straight from the call that made it, and the crash needs unusual data."""
    users = [call for call in calls if call.objects]
    if len(set(users)) > 1 or any(
        call.is_guessed or call.has_role("callback", "struct") or len(call.objects) > 1 for call in calls
    ):
        return False
    subject = users[0] if users else calls[-1]
    # A helper that looks into text is commonly owed a position that its caller has checked.
    if subject.has_role("text") and (subject.name in words.GETS or b"\0" in trace.calls[-1].values.values()):
        return False
    if may_outgrow_its_buffer(subject, trace.calls[-1].values.values()):
        return False
    own_data = any(need.field.role in DATA and need.call is subject for need in needs) or subject.is_fed
    picked = {value.index for traced in trace.calls for value in traced.values.values() if isinstance(value, Slot)}
    return (
        own_data and len(picked) <= 1 and not any(call.is_fed for call in calls if call is not subject and call.makes)
    )


def may_outgrow_its_buffer(call: Call, values: Iterable[Value]) -> bool:
    """A length passed by pointer may only report what was written, and then the caller owes enough room."""
    by_pointer = any(
        argument.role == "buffer"
        and argument.partner is not None
        and call.arguments[argument.partner].param.type.target
        for argument in call.arguments
    )
    longest = max((len(value) for value in values if isinstance(value, bytes)), default=0)
    return by_pointer and longest * MAX_EXPANSION > USUAL_CAPACITY
