"""From a minimal crashing list of calls to the rule that its caller broke, if there is one."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from stage_runner.contracts.ownership import Constraint
from stage_runner.contracts.plan import ExecutionPlan
from stage_runner.synthesis.callbacks import only_listens
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.fields import SMALL, Field
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.traces import CallTrace, Slot, Value

# Every value of these is one that the API itself offers.
OFFERED = ("enum", "truth", "flags", "capacity")
DATA = ("data", "word")
MAX_EXCLUDED = 3
MAX_ORDER_RULES = 3
MAX_VICTIMS = 1
# A call that reaches this share of the library is worth a finer rule than avoiding it.
VALUABLE = 0.08


@dataclass
class Need:
    call: Call
    field: Field
    value: Value
    is_ordinary: bool = False  # an everyday value crashes as well


@dataclass
class Verdict:
    reason: str
    constraint: Constraint | None = None
    is_proper_use: bool = False  # the calls are as the library means them to be made


def blame(knowledge: Knowledge, plan: ExecutionPlan, trace: CallTrace, needs: list[Need]) -> Verdict:
    calls = [knowledge.catalog.by_id[traced.id] for traced in trace.calls]
    if not calls:
        return Verdict("No call was made before the crash.")
    bare = _is_bare_pipeline(plan, calls, trace)
    for need in sorted(needs, key=lambda need: need.value is None)[::-1]:
        if _is_suspect(need, bare):
            reason = f"It is cured by giving `{need.field.name}` of {need.call.function.name} its usual value"
            reason += f" in place of {'null' if need.value is None else repr(need.value)}."
            return Verdict(reason, _narrow(knowledge, need, reason))
    if bare:
        return Verdict("These calls are the plain way to use the library, with valid arguments.", None, True)
    if _depends_on_its_data(knowledge, calls, trace, needs):
        return Verdict(
            "Every argument is valid, and only the data given to the last call decides whether it crashes.", None, True
        )
    return _blame_the_calls(knowledge, plan, calls)


def _is_suspect(need: Need, bare: bool) -> bool:
    role = need.field.role
    if need.value is None:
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
    elif value != value and not excluded:
        constraint.kind = "exclude"
    elif role == "enum" and isinstance(value, int) and excluded < 2 * MAX_EXCLUDED:
        constraint.kind, constraint.value = "exclude", value
    elif known.on(need.call.key, "small", need.field.name) or role in ("capacity", "answer", "truth"):
        pass
    elif isinstance(value, float) or (isinstance(value, int) and not 0 <= value <= SMALL):
        constraint.kind = "small"
    if constraint.kind == "default" and value == 0 and role in ("number", "size") and not excluded:
        constraint.kind, constraint.value = "exclude", 0
    return constraint


def _is_bare_pipeline(plan: ExecutionPlan, calls: list[Call], trace: CallTrace) -> bool:
    """In a pipeline's order, one call to a step, apart from feeding a stream and from plain options."""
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
        options = [call for call in calls if planned[call.key].step not in required]
        if (
            steps == sorted(steps)
            and fed_step in steps
            and repeated <= ({fed_step} if streams else set())
            and not any(call.has_role("callback") and not only_listens(call.function) for call in options)
            and not any(call.has_role("unsized") for call in calls)
        ):
            return True
    return False


def _depends_on_its_data(knowledge: Knowledge, calls: list[Call], trace: CallTrace, needs: list[Need]) -> bool:
    """At most one call takes an object, straight from the call that made it, and the crash needs unusual data."""
    users = [call for call in calls if call.objects]
    if len(set(users)) > 1 or any(
        call.has_role("unsized", "callback", "struct") or len(call.objects) > 1 for call in calls
    ):
        return False
    subject = users[0] if users else calls[-1]
    own_data = any(need.field.role in DATA and need.call is subject for need in needs) or subject.is_fed
    picked = {value.index for traced in trace.calls for value in traced.values.values() if isinstance(value, Slot)}
    return (
        own_data and len(picked) <= 1 and not any(call.is_fed for call in calls if call is not subject and call.makes)
    )


def _blame_the_calls(knowledge: Knowledge, plan: ExecutionPlan, calls: list[Call]) -> Verdict:
    """The narrowest rule first. A call that keeps turning up in such rules gets a wider one."""
    essential = {each.call for harness in plan.harnesses for each in harness.calls if each.default}
    names = ", ".join(dict.fromkeys(call.function.name for call in calls))
    reason = f"It follows from the calls themselves ({names}), whatever their data."

    def rule(call: Call, kind: Literal["avoid", "freezes", "not_after"], other: str = "") -> Verdict | None:
        if any(known.other == other for known in knowledge.constraints.on(call.key, kind)):
            return None
        if call.key in essential and kind != "not_after":
            return None
        return Verdict(reason, Constraint(call=call.key, kind=kind, other=other, evidence=reason))

    *before, last = calls
    orders = [each for each in knowledge.constraints.all if each.kind == "not_after"]
    disturbers = sorted(
        (call for call in reversed(before) if _disturbs(knowledge, call)),
        key=lambda call: (call.key in essential, -sum(each.other == call.key for each in orders)),
    )
    options = [
        rule(call, "avoid") for call in reversed(calls) if call.has_role("unsized") and call.key not in essential
    ][:1]
    for first in disturbers[:1] if last.objects else ():
        spoils_others = sum(each.other == first.key != each.call for each in orders) >= MAX_VICTIMS
        is_fragile = sum(each.call == last.key for each in orders) >= MAX_ORDER_RULES
        is_cheap = not _is_valuable(knowledge, first) and _is_valuable(knowledge, last) and last.key in essential
        aliases = any(use.pinned for use in knowledge.effects_of(first).uses.values())
        if (spoils_others or aliases) and knowledge.effects_of(last).changes and not is_cheap:
            options.append(rule(first, "freezes"))
        if is_cheap or (spoils_others and not _is_valuable(knowledge, first)):
            options.append(rule(first, "avoid"))
        if is_fragile:
            options.append(rule(last, "avoid"))
        if not {first.key, last.key} <= essential or first is last or _is_out_of_order(plan, first, last):
            options.append(rule(last, "not_after", first.key))
    options += [rule(call, "avoid") for call in sorted(calls, key=lambda call: bool(call.objects))[::-1]]
    unexplained = Verdict("Only calls that pipelines make are involved, though not as one pipeline makes them.")
    return next(filter(None, options), unexplained)


def _disturbs(knowledge: Knowledge, call: Call) -> bool:
    effects = knowledge.effects_of(call)
    return effects.changes or any(made.shares for made in effects.made.values())


def _is_out_of_order(plan: ExecutionPlan, first: Call, last: Call) -> bool:
    scripts = ([each.call for each in harness.calls if each.default] for harness in plan.harnesses)
    return not any(first.key in script and last.key in script[script.index(first.key) :] for script in scripts)


def _is_valuable(knowledge: Knowledge, call: Call) -> bool:
    return call.reach.bit_count() > VALUABLE * knowledge.catalog.whole_reach
