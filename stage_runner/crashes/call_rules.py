"""What the fewest crashing calls, with their results and addresses, show of who broke a contract."""

import re

from stage_runner.contracts.crashes import Trace
from stage_runner.contracts.ownership import RESULT, Constraint
from stage_runner.crashes.case import Case
from stage_runner.crashes.evidence import DESTRUCTOR, entry_of
from stage_runner.crashes.signature import plain_name
from stage_runner.knowledge.warnings import reports_failure
from stage_runner.synthesis import words
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.priors import is_mutable
from stage_runner.synthesis.traces import CallTrace, Slot, TracedCall

MAX_MAKERS = 3
OPAQUE_ROLES = ("unsized", "null", "callback", "struct", "storage_out", "object_address")
STATES_A_PROTOCOL = re.compile(
    r"(?i)\b(must|only|undefined|no longer|invalidat\w+|(before|after|once|first)\b[^.]{0,30}(call|\w_\w|\(\)|ing\b))"
)
SETS_UP = re.compile(r"(?i)init|open|start|begin|reset|attach")


def essential_calls(case: Case) -> set[str]:
    return {each.call for harness in case.bench.plan.harnesses for each in harness.calls if each.default}


def guessed_null(knowledge: Knowledge, calls: CallTrace, trace: Trace) -> str | None:
    if trace.crash_type != "null-dereference" or not calls.calls or calls.calls[-1].returned:
        return None
    call = calls_of(knowledge, calls)[-1]
    guessed = [each.param for each in call.arguments if each.constant == "NULL" and not each.param.null_checked]
    if guessed and not call.has_role("callback") and not all(None in param.examples for param in guessed):
        return f"The harness knew no value for `{guessed[0].name}` of {call.name}, and passed null."
    return None


def ignored_failure(case: Case, calls: CallTrace) -> Constraint | None:
    """Parsing on after an error is the caller's mistake. Destroying the object afterwards is not."""
    if not calls.calls or (last := calls.calls[-1]).returned:
        return None
    for traced, call in zip(calls.calls, calls_of(case.bench.knowledge, calls), strict=True):
        is_main_call = traced.id == last.id or call.key in essential_calls(case)
        is_same_object = _objects(traced)[:1] == _objects(last)[:1] and _may_be_spent_by(call)
        if traced.has_result and is_main_call and is_same_object and reports_failure(call.function.doc, traced.result):
            if DESTRUCTOR.search(case.bench.knowledge.catalog.by_id[last.id].name):
                return None
            evidence = f"The harness went on with the object after {call.name} had failed with {traced.result}."
            sign = (traced.result > 0) - (traced.result < 0)
            return Constraint(call=call.key, kind="spends", value=sign, evidence=evidence)
    return None


def _may_be_spent_by(call: Call) -> bool:
    return any(map(is_mutable, call.objects[:1]))


def wrong_deallocator(knowledge: Knowledge, calls: CallTrace, trace: Trace) -> Constraint | None:
    """Only its name said that a function frees what a call returned. A second free of the block is no sign of that."""
    entry, last = entry_of(trace.stack), calls_of(knowledge, calls)[-1:]
    if not (entry and last and calls.calls[-1].offered) or trace.crash_type == "double-free":
        return None
    if trace.family == "leak" or not knowledge.catalog.is_deallocator(name := plain_name(entry.function)):
        return None
    evidence = f"The harness guessed that {name} frees what {last[0].name} returns, and it cannot."
    return Constraint(call=name, kind="frees_other_memory", evidence=evidence)


def unreleased_by_callback(knowledge: Knowledge, calls: CallTrace, trace: Trace) -> Constraint | None:
    """A leak that needs a handler to be set is most likely of something that the handler was given to keep."""
    setters = [call for call in calls_of(knowledge, calls) if call.objects and call.has_role("callback")]
    if trace.family != "leak" or not (handlers := [call for call in setters if not call.is_fed]):
        return None
    evidence = (
        f"It leaks only with the harness's callback for {handlers[-1].name}, which frees nothing that it is given."
    )
    return Constraint(call=handlers[-1].key, kind="avoid", evidence=evidence)


def leaks_from_harness_allocator(trace: Trace) -> bool:
    origins = [frame.origin for frame in trace.stack if frame.origin != "runtime"]
    return trace.family == "leak" and origins[:1] == ["harness"] and "library" in origins


def only_reads_what_was_parsed(case: Case, calls: CallTrace, trace: Trace) -> bool:
    """Such as parse, copy, print. Getters that suit one kind of object alone are not among a pipeline's defaults."""
    knowledge, made = case.bench.knowledge, calls_of(case.bench.knowledge, calls)
    if len(made) < 2 or trace.family != "memory" or trace.freed or entry_of(trace.allocated) is None:
        return False
    first, *between, last = made
    is_plain = all(len(call.objects) == 1 and not call.has_role(*OPAQUE_ROLES) for call in made[1:])
    copies = all(call.result_type in call.needs and _owns_result(knowledge, call) for call in between)
    is_pure = not any(knowledge.effects_of(call).changes for call in made[1:])
    return first.is_fed and is_plain and copies and is_pure and {first.key, last.key} <= essential_calls(case)


def lifetime_misuse(knowledge: Knowledge, calls: CallTrace, trace: Trace) -> str | None:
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
    owned = {
        slot.index
        for traced, call in zip(calls.calls, calls_of(knowledge, calls), strict=True)
        for slot in traced.kept
        if slot and _owns_result(knowledge, call)
    }
    if slots & owned and not slots & {*destroyed}:
        return "The leaked block is an object that the harness was given, and did not release."
    if not slots and any(start <= address < end for traced in calls.calls for address in traced.offered):
        return "The leaked block was handed to the harness, which did not release it as the library expects."
    first_given = (traced for traced in calls.calls if any(slot and slot.index in slots for slot in traced.kept))
    if (giver := next(first_given, None)) and not _objects(giver) and not slots & {*destroyed}:
        name = knowledge.catalog.by_id[giver.id].name
        return f"The leaked block is what {name} returned. No object could own it, so it was the harness's to release."
    entry = entry_of(trace.stack)
    for call in calls_of(knowledge, calls):
        made = knowledge.effects_of(call).made
        kept = [at for at, kind in call.outputs.items() if kind is None and not (at in made and made[at].owned)]
        if entry and kept and call.name == plain_name(entry.function):
            what = "result" if kept[0] == RESULT else "output"
            return f"The harness does not free the {what} of {call.name}, which allocated the leaked block."
    return None


def breaks_itself(knowledge: Knowledge, calls: CallTrace, trace: Trace) -> bool:
    """An object's own functions, in an order that nothing forbids, corrupt or leak its own memory."""
    maker = entry_of(trace.stack if trace.family == "leak" else trace.allocated)
    if maker is None or trace.family not in ("memory", "leak"):
        return False
    # Only a setter is sure to be meant for calling twice. Any other call may start something that it expects to finish.
    allocating = [call for call in calls_of(knowledge, calls) if call.name == plain_name(maker.function)]
    if trace.family == "leak" and len(allocating) > 1 and allocating[0].name not in words.SETS:
        return False
    made = {slot.index: traced for traced in calls.calls for slot in traced.kept if slot}
    receivers = set()
    # Where one call frees what another then uses, it does not matter which calls led to their object.
    involved = {plain_name(frame.function) for frame in (entry_of(trace.freed), entry_of(trace.stack)) if frame}
    leading = [
        traced
        for traced, call in zip(calls.calls, calls_of(knowledge, calls), strict=True)
        if trace.freed and len(call.objects) == 1 and any(traced.kept) and call.name not in involved
    ]
    for traced, call in zip(calls.calls, calls_of(knowledge, calls), strict=True):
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
        if traced in leading:
            continue
        sources = [made.get(slot.index) for slot in objects if made.get(slot.index) not in leading]
        if not all(
            source and not _objects(source) and _owns_result(knowledge, knowledge.catalog.by_id[source.id])
            for source in sources
        ):
            return False
        receivers |= {slot.index for slot in objects[:1]}
        # Where many functions make one type, its objects come in kinds, and a call may be meant for another kind.
        if not trace.freed and call.needs and len(knowledge.catalog.makers_of(call.needs[0])) > MAX_MAKERS:
            return False
    return len(receivers) == 1


def _owns_result(knowledge: Knowledge, call: Call) -> bool:
    made = knowledge.effects_of(call).made.values()
    return all(each.owned and not each.shares for each in made)


def _objects(traced: TracedCall) -> list[Slot]:
    return [value for _, value in sorted(traced.values.items()) if isinstance(value, Slot)]


def calls_of(knowledge: Knowledge, calls: CallTrace) -> list[Call]:
    return [knowledge.catalog.by_id[traced.id] for traced in calls.calls]
