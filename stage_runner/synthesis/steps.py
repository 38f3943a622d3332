"""One call as a function of a harness: choose objects, draw arguments, call, and record what became of them."""

import re
from dataclasses import dataclass, field
from typing import Literal

from stage_runner.contracts.ownership import RESULT, Effects, ObjectUse, Outcome
from stage_runner.synthesis import words
from stage_runner.synthesis.arguments import ArgumentWriter, Pick
from stage_runner.synthesis.callbacks import Callback, declare
from stage_runner.synthesis.calls import Call, Catalog
from stage_runner.synthesis.constraints import Constraints
from stage_runner.synthesis.fields import MAX_FIELDS, Field, Fields
from stage_runner.synthesis.lengths import is_bytes
from stage_runner.synthesis.objects import ObjectType
from stage_runner.synthesis.priors import is_pull, is_view
from stage_runner.synthesis.roles import UnknownRoleError
from stage_runner.synthesis.statuses import failure_test
from stage_runner.synthesis.words import identifier

EVERY_OUTCOME: list[Outcome] = ["zero", "positive", "negative"]
STATUS_KINDS = ("bool", "int", "enum")
COMPARISONS = {"z": "== 0", "p": "> 0", "n": "< 0", "zp": ">= 0", "zn": "<= 0", "pn": "!= 0"}
MEMORY = "TYPE_plain_memory"


@dataclass(frozen=True)
class Statement:
    code: str
    # Only `action` and `keep` matter to a program that makes the same calls without the harness.
    kind: Literal["action", "keep", "bookkeeping"] = "action"
    kept: str = ""


@dataclass
class Step:
    call: Call
    fields: list[Field]
    statements: list[Statement] = field(default_factory=list)
    callbacks: list[Callback] = field(default_factory=list)  # `@N@` in a statement stands for the Nth
    destroys: list[ObjectType] = field(default_factory=list)
    releases: list[str] = field(default_factory=list)  # deallocators that it passes as destructors


def write_step(
    call: Call, catalog: Catalog, effects: Effects | None, constraints: Constraints, success: Outcome | None = None
) -> Step:
    """With no effects the step is for probing: it takes any object, and keeps whatever it gets."""
    return _StepWriter(call, catalog, effects, constraints, success).step


def type_constant(kind: ObjectType) -> str:
    return f"TYPE_{kind.name}"


def after(call: Call) -> str:
    """The condition that `call` has been made on this call's objects."""
    return f"fuzz_after(0x{call.id:04X} /* {identifier(call.function.name)} */)"


def comes_from(call: Call, catalog: Catalog) -> set[int]:
    """The positions of objects that must be the very one that the next object came from."""
    positions = set()
    for first, second in zip(call.objects, call.objects[1:], strict=False):
        parent, child = first.object_type, second.object_type
        assert parent and child
        if parent in child.lineage or child in parent.lineage:
            is_parent = first.param.name == "parent" and call.name in words.REMOVES
        else:
            family = {*parent.lineage, *parent.variants.values()}
            makers = [maker for maker in catalog.makers_of(child) if maker.function.deprecated is None]
            is_parent = not child.is_class and all(
                maker.needs and family & {*maker.needs[0].lineage} for maker in makers
            )
            is_parent |= bool(child.destructor and child.destructor.needs_parent)
        positions |= {first.position} if is_parent else set()
    return positions


class _StepWriter:
    def __init__(
        self, call: Call, catalog: Catalog, effects: Effects | None, constraints: Constraints, success: Outcome | None
    ) -> None:
        self.call, self.catalog, self.constraints = call, catalog, constraints
        self.probing, self.effects = effects is None, effects or Effects()
        self.fields = Fields(call.key, catalog.api, constraints)
        self.arguments = ArgumentWriter(call, self.fields)
        if len(self.fields.all) > MAX_FIELDS:
            raise UnknownRoleError("it has too many arguments")
        self.variables = self.arguments.variables
        self.receiver = self.arguments.picks[0].variable if self.arguments.picks else "NULL"
        self.step = Step(call, self.fields.all, callbacks=self.arguments.callbacks)
        self.parents = comes_from(call, catalog)
        self.links = self._may_link()
        works_through_input = call.is_fed or call.name in words.DRAINS or call.has_role("storage_out")
        self.failure = failure_test(call.function, catalog.api, success, is_pull(call)) if works_through_input else ""
        for pick in reversed(self.arguments.picks):
            self._write_pick(pick)
        self._add(*self.arguments.lines)
        self._note(f"if (!fuzz_ready({self._precondition()})) return;")
        self._add(*self.arguments.setup)
        before = len(self.step.statements)
        self._write_uses()
        self._write_outputs()
        if constraints.on(call.key, "freezes"):
            self._note(f"fuzz_freeze({'result != NULL' if call.result_type else 0});")
        self._write_call(before)

    def _add(self, *lines: str) -> None:
        self.step.statements += map(Statement, lines)

    def _note(self, line: str, outcomes: list[Outcome] = EVERY_OUTCOME) -> None:
        condition = self._condition(outcomes)
        self.step.statements += [Statement(f"if ({condition}) {line}" if condition else line, "bookkeeping")]

    def _use(self, pick: Pick) -> ObjectUse:
        return self.effects.uses.get(pick.argument.position, ObjectUse())

    def _may_link(self) -> bool:
        if len(self.call.objects) - len(self.parents) < 2:
            return False
        seen = any(use.gone_when or use.pinned for use in self.effects.uses.values())
        return seen or (self.effects.changes and not all(kind.is_class for kind in self.call.needs))

    def _write_pick(self, pick: Pick) -> None:
        argument, use = pick.argument, self._use(pick)
        kind, ctype = argument.object_type, argument.param.type
        assert kind
        constant = bool(ctype.target and ctype.target.const)
        # With nothing to take it and no result to say so, an object that was given away would leak.
        given = any(other.gone_when for at, other in self.effects.uses.items() if at != argument.position)
        pick.field.nullable &= not self.probing and not (given and not has_outcome(self.call))
        wanted = {
            "CHANGE": self.effects.changes and not constant,
            "WHOLE": use.whole,
            "PART": use.part or (not self.probing and self._is_child_of_its_like(pick)),
            "APART": self.links and pick is not self.arguments.picks[-1] and argument.position not in self.parents,
            "PARENT": argument.position in self.parents and not self.probing,
            "NULLABLE": pick.field.nullable,
        }
        uses = " | ".join(f"FUZZ_{name}" for name, applies in wanted.items() if applies) or "FUZZ_READ"
        pick.field.draw = f"fuzz_object({pick.index}, {type_constant(kind)}, {uses})"
        spelling = ctype.spelling if ctype.kind == "pointer" and not ctype.reference else kind.pointer
        spelling = kind.pointer if argument.role == "object_address" else spelling
        spelling = f"const {spelling}" if ctype.reference and constant else spelling
        self._add(f"{declare(spelling, pick.variable)} = ({spelling}){pick.field.draw};")

    def _is_child_of_its_like(self, pick: Pick) -> bool:
        """A copy also comes from an object of its own type, but is no child of it."""
        before = self.call.objects[self.call.objects.index(pick.argument) - 1]
        return (
            before is not pick.argument
            and before.position in self.parents
            and before.object_type is pick.argument.object_type
        )

    def _precondition(self) -> str:
        nullable = {pick.argument.position for pick in self.arguments.picks if pick.field.nullable}
        simple = {each.position for each in self.call.arguments if each.role in ("object", "number", "word", "text")}
        conditions = []
        for guard in dict.fromkeys([*self.call.function.preconditions, *self.effects.guards]):
            positions = {int(position) for position in re.findall(r"\$(\d+)", guard)}
            if positions <= simple:
                written = re.sub(r"\$(\d+)", lambda found: self.variables[int(found[1])], guard)
                skips = [f"!{self.variables[position]}" for position in sorted(positions & nullable)]
                conditions.append(
                    f"({' || '.join([*skips, written])})" if skips or re.search(r"\|\||\?", guard) else written
                )
        keys = self.effects.prepared_by or [each.other for each in self.constraints.on(self.call.key, "only_after")]
        if preparers := [after(self.catalog.calls[key]) for key in keys if key in self.catalog.calls]:
            conditions.append(f"({' || '.join(preparers)})")
        for constraint in self.constraints.on(self.call.key, "not_after"):
            if other := self.catalog.calls.get(constraint.other):
                conditions.append(f"!{after(other)}")
        return " && ".join(conditions + self.fields.guards) or "1"

    def _condition(self, outcomes: list[Outcome]) -> str:
        """Empty where it always holds."""
        result = self.call.function.result
        if not has_outcome(self.call):
            return ""
        possible = EVERY_OUTCOME if result.signed or result.kind == "enum" else EVERY_OUTCOME[:2]
        chosen = [outcome for outcome in possible if outcome in outcomes]
        if chosen == possible or not chosen:
            return ""
        if possible != EVERY_OUTCOME:
            return "!result" if chosen == ["zero"] else "result"
        return f"{'(int)' * (result.kind == 'enum')}result {COMPARISONS[''.join(outcome[0] for outcome in chosen)]}"

    def _write_uses(self) -> None:
        if self.probing:
            self._note(f"FUZZ_RESULT({'(int64_t)result' if has_outcome(self.call) else 1});")
        elif self.call.function.result.kind in STATUS_KINDS:
            self._note("FUZZ_RESULT(result);")
            for constraint in self.constraints.on(self.call.key, "spends"):
                # The cast is for libraries that return error codes in a size_t.
                failed = COMPARISONS["zpn"[constraint.value or 0]]
                self._note(f"if ((int64_t)result {failed}) fuzz_spend({self.receiver});")
        survivor = self.receiver
        for pick in self.arguments.picks:
            use, kind = self._use(pick), pick.argument.object_type
            assert kind
            if use.pinned:
                self._note(f"fuzz_pin({pick.variable});")
            if use.spent:
                self._note(f"fuzz_spend({pick.variable});")
            if use.adopted_when:
                self._note(f"fuzz_adopt({pick.variable}, {self._destructor(kind)});", use.adopted_when)
        if self.links:
            self._note("fuzz_relate(NULL);")
        for pick in self.arguments.picks:
            if gone_when := self._use(pick).gone_when:
                taken = pick.argument.role == "object_address"  # the call may have cleared the variable
                self._note(f"fuzz_gone({'fuzz_slots.picked[0].pointer' if taken else pick.variable});", gone_when)
        if self.effects.changes:
            takes_itself_apart = self.call.name in words.REMOVES and len(self.call.arguments) == 1
            self._note(f"fuzz_forget_borrowed({'NULL' if takes_itself_apart else survivor});")

    def _destructor(self, kind: ObjectType) -> str:
        if not kind.destructor:
            return "NULL"
        self.step.destroys.append(kind)
        return f"destroy_{kind.name}"

    def _write_outputs(self) -> None:
        success = self._condition(self.effects.succeeds_when or EVERY_OUTCOME)
        if self.failure and self.call.objects and self.effects.changes and not self.call.stream:
            self._note(f"if ({self.failure}) fuzz_failed();")
        self._write_produced_bytes()
        for position, kind in self.call.outputs.items():
            value = "result" if position == RESULT else self.variables[position]
            made = self.effects.made.get(position)
            owned = self.probing or (made is not None and made.owned)
            kept = f"{success} ? {value} : NULL" if success and position != RESULT else value
            if not self.probing and (kind is None or (success and position != RESULT and owned)):
                self._note(f"FUZZ_OFFERED({value});")
            if kind is None:
                self._write_memory(value, owned, success if position != RESULT else "")
            elif owned:
                destructor = "NULL" if is_view(self.call, position) else self._destructor(kind)
                self._keep(f"fuzz_own({kept}, {type_constant(kind)}, {self.receiver}, {destructor});", value)
                if self.failure and position != RESULT and kind.storage:
                    self._note(f"if ({self.failure}) fuzz_spend_newest({kept});")
                needs_parent = kind.destructor and kind.destructor.needs_parent
                if self.call.objects and not self.probing and (needs_parent or (made and made.shares)):
                    self._note(f"fuzz_relate({kept});")
                    self._note(f"fuzz_hold_object({self.receiver});")
            elif made:
                target = (
                    self.call.function.result if position == RESULT else self.call.function.params[position].type.target
                )
                constant = int(bool(target and target.target and target.target.const))
                self._keep(f"fuzz_borrow({kept}, {type_constant(kind)}, {self.receiver}, {constant});", value)

    def _keep(self, code: str, value: str) -> None:
        self.step.statements.append(Statement(code, "keep", value))

    def _write_memory(self, value: str, owned: bool, success: str) -> None:
        if not owned:
            return
        deallocator = self.catalog.deallocator_for(self.call, self.constraints)
        release = deallocator.name if deallocator else "free"
        if self.probing:
            self.step.releases.append(release)
            self._keep(f"fuzz_own({value}, {MEMORY}, NULL, release_with_{identifier(release)});", value)
            return
        cast = f"({deallocator.params[0].type.spelling})" if deallocator else "(void *)"
        present = " && ".join(filter(None, [success, value]))
        if length := self._length_of_memory(value):
            self._note(f"if ({present}) fuzz_output(NULL, {value}, {length});")
        self._add(f"if ({present}) {release}({cast}{value});")

    def _length_of_memory(self, value: str) -> str:
        result = self.call.function.result
        memory = [each.param.type.target for each in self.call.arguments if self.variables[each.position] == value]
        pointer = memory[0] if memory else result
        if self.call.name not in words.WRITES or not pointer or not is_bytes(pointer.target):
            return ""
        if "size_t" in result.aliases:
            return "result"
        for argument in self.call.arguments:
            if argument.role == "scalar_out" and argument.param.name in words.SIZE:
                return f"(size_t){self.variables[argument.position]}"
        # An integer result may be the length of bytes that have no terminator.
        is_text = pointer.target and pointer.target.name == "char" and result.kind != "int"
        return f"strlen({value})" if is_text else ""

    def _write_produced_bytes(self) -> None:
        if self.call.stream:
            self._note(
                f"fuzz_output({self.receiver}, stream_output.data, stream_output.size - {self.receiver}->avail_out);"
            )
        for argument in self.call.arguments:
            if argument.role == "buffer" and argument.partner is not None and is_bytes(argument.param.type.target):
                name, reported = self.variables[argument.position], self.call.arguments[argument.partner]
                if reported.param.type.target or self.call.function.result.kind == "int":
                    length = f"(size_t){self.variables[reported.position] if reported.param.type.target else 'result'}"
                    self._note(f"if ({length} <= {name}.size) fuzz_output({self.receiver}, {name}.data, {length});")

    def _write_call(self, at: int) -> None:
        function, passed = self.call.function, self.arguments.passed
        if function.kind == "method":
            made = f"{passed[0]}->{function.short_name}({', '.join(passed[1:])})"
        elif function.kind == "constructor" and function.result.target:
            made = f"new {function.result.target.spelling}({', '.join(passed)})"
        else:
            made = f"{function.name}({', '.join(passed)})"
        if not any(re.search(r"\bresult\b", statement.code) for statement in self.step.statements[at:]):
            code = f"{made};" if function.result.kind == "void" else f"(void){made};"
        elif function.result.kind == "record":
            code = f"auto *result = fuzz_box(new auto({made}), FUZZ_BEFORE_OBJECTS);"
        elif function.result.reference:
            code = f"auto *result = &{made};"
        else:
            code = f"{declare(function.result, 'result')} = {made};"
        self.step.statements.insert(at, Statement(code))


def has_outcome(call: Call) -> bool:
    result = call.function.result
    return result.kind in STATUS_KINDS or (
        result.kind == "pointer" and not result.reference and "(" not in result.spelling
    )
