"""Memory that the harness supplied had a size that the library was told, and what leaked was never in its hands."""

from stage_runner.contracts.api import Api, CType
from stage_runner.crashes.arguments import caller_pointers, innermost_call
from stage_runner.crashes.evidence import entry_of
from stage_runner.crashes.proof.scene import Made, Scene
from stage_runner.crashes.signature import plain_name
from stage_runner.crashes.sources import library_frames, own_frames
from stage_runner.crashes.syntax import descendants, text_of
from stage_runner.knowledge.warnings import condition_on_memory
from stage_runner.synthesis import words
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.counterfactual import ORDINARY_NUMBERS
from stage_runner.synthesis.lengths import is_named_for
from stage_runner.synthesis.program import number

MAY_BE_A_SIZE = ("number", "size", "index")


def overruns_a_guess(scene: Scene) -> str:
    trace = scene.trace
    owners = {plain_name(frame.function) for frame in own_frames(trace.allocated)}
    is_ours = (bool(owners) and not library_frames(trace.allocated)) or "'fuzz_" in trace.region
    if trace.family != "memory" or not is_ours:
        return ""
    if not trace.crash_type.endswith("buffer-overflow"):
        return "The memory is the harness's own, and the library may expect to keep it or to free it."
    if "fuzz_deliver" in owners or any(call.has_role("cpp_text") for call in scene.distinct):
        culprit = scene.culprit
        if trace.access == "write" and not (culprit.name in words.DECODES and culprit.is_fed and not culprit.objects):
            return "It writes past what the harness took for input, which may be room for output that was too small."
        if " before " in trace.region and culprit.name not in words.DECODES:
            return f"It reads before the input, and {culprit.name} may expect a position within a longer one."
        if doubt := _length_in_doubt(scene):
            return doubt
    elif "fuzz_buffer" not in owners:
        return "It runs past memory whose size the harness had to guess, as no argument gives it."
    elif untold := next((call for call in scene.distinct if _ignores_capacity(scene, call)), None):
        return f"{untold.name} never reads the length beside its buffer, so its caller may owe it enough room."
    return _documented_condition(scene) or _another_number_decides(scene)


def may_be_the_harnesss_to_free(scene: Scene) -> str:
    if scene.trace.family != "leak":
        return ""
    start, end = scene.trace.block or (0, 0)
    held = [(slot, each.call) for each in scene.made for slot in each.traced.kept if slot]
    if giver := next((call for slot, call in held if start <= slot.address < end), None):
        return f"The leaked block is the very object that {giver.name} handed out, and may need another release."
    for each in scene.made:
        if way := _way_out(scene.api, each):
            return f"{each.call.name} may have handed the leaked block to the harness, in {way}."
    return ""


def _ignores_capacity(scene: Scene, call: Call) -> bool:
    """A length that is passed by pointer is a capacity only if the function looks at it, or passes it on."""
    buffers = (each for each in call.arguments if each.role == "buffer")
    lengths = [call.arguments[each.partner] for each in buffers if each.partner is not None]
    if not (by_pointer := [each for each in lengths if each.param.type.target]):
        return False
    frames = [frame for frame in innermost_call(scene.trace.stack)[-1:] if plain_name(frame.function) == call.name]
    function = scene.case.bench.sources.function(frames[0]) if frames else None
    if function is None:
        return True
    nodes = list(descendants(function.body))
    assignments = (node for node in nodes if text_of(node.child_by_field_name("operator")) == "=")
    stores = [node.child_by_field_name("left") for node in assignments]
    first_use = {text_of(node): node for node in reversed(nodes) if node.type == "pointer_expression"}
    passed_on = {text_of(each) for node in nodes if node.type == "argument_list" for each in node.named_children}
    names = [name for each in by_pointer for name in function.parameters[each.position : each.position + 1]]
    return any(first_use[f"*{name}"] in stores if f"*{name}" in first_use else name not in passed_on for name in names)


def _length_in_doubt(scene: Scene) -> str:
    call, stack = scene.culprit, scene.trace.stack
    for data in (each for each in call.arguments if each.role in ("data", "key") and each.partner is not None):
        length = call.arguments[data.partner or 0]
        if abs(length.position - data.position) > 1 and not is_named_for(length.param, data.param):
            return f"Nothing shows that `{length.param.name}` of {call.name} is the length of `{data.param.name}`."
        if stack[0].function.endswith("strlen") and caller_pointers(stack, scene.case.bench.sources):
            return f"{call.name} measures `{data.param.name}` as a C string, so it may expect a terminator."
    return ""


def _documented_condition(scene: Scene) -> str:
    """Many libraries document a function where they define it."""
    entry = entry_of(scene.trace.stack)
    function = scene.case.bench.sources.function(entry) if entry else None
    comment = function.node.prev_named_sibling if function else None
    above = text_of(comment) if comment and comment.type == "comment" else ""
    sentence = condition_on_memory(f"{scene.culprit.function.doc}. {above}")
    return sentence and f'The documentation of {scene.culprit.name} may ask more of its caller: "{sentence}"'


def _another_number_decides(scene: Scene) -> str:
    """Such as a width or an offset, which says how much of a buffer there is as surely as its length does."""
    records = scene.program.records
    for at, call in {each.traced.record: each.call for each in scene.made if each.traced.record < len(records)}.items():
        for index, field in enumerate(scene.fields_of(call)):
            values = (0, *ORDINARY_NUMBERS) if field.role in MAY_BE_A_SIZE else ()
            others = (scene.program.with_record(at, records[at].with_field(index, number(each))) for each in values)
            if not all(scene.replayer.resembles(scene.replayer.run(other.encode())) for other in others):
                return f"The overrun depends on `{field.name}` of {call.name}, which may have to suit the buffer."
    return ""


def _way_out(api: Api, made: Made) -> str:
    """Something that the call gives its caller, and that the harness has no sure way to release."""
    call = made.call
    for kind in filter(None, call.outputs.values()):
        has_destructor = kind.is_class or (kind.destructor and kind.destructor.function)
        if not has_destructor and any(made.traced.kept):
            return f"its {kind.key}, for which no destructor is known"
    for each in call.arguments:
        if each.role == "callback" and not call.is_fed:
            return f"a call of `{each.param.name}`"
        if each.role in ("struct_out", "struct", "scalar_out") and holds_memory(api, each.param.type.target):
            return f"`{each.param.name}`"
    result = call.function.result
    is_offered = not call.result_type and any(made.traced.offered)
    return "its result" if holds_memory(api, result.target if is_offered else _by_value(result)) else ""


def _by_value(ctype: CType) -> CType | None:
    return ctype if ctype.kind == "record" else None


def holds_memory(api: Api, ctype: CType | None) -> bool:
    if ctype is None or ctype.target is None:
        record = api.records.get(ctype.name) if ctype and ctype.kind == "record" else None
        members = record.fields if record and not record.is_class else []
        return any(holds_memory(api, member.type) for member in members)
    if ctype.kind == "array":
        return holds_memory(api, ctype.target)
    return ctype.target.kind != "function" and not ctype.target.const
