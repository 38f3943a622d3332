"""One call on known objects, and what destroying everything afterwards reveals about who owns what."""

from dataclasses import dataclass

from stage_runner.contracts.ownership import Outcome
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.objects import ObjectType
from stage_runner.synthesis.probing.observer import Observer, Run
from stage_runner.synthesis.program import Program, Record
from stage_runner.synthesis.traces import CallTrace, TracedCall


@dataclass(frozen=True, eq=False)
class Recipe:
    """Calls that leave an object in a known state. Objects are named by slot, in the order of their making."""

    records: tuple[Record, ...]
    slots: int
    teardown: tuple[int, ...]  # destroying these, in this order, is clean
    target: int
    parent: int | None
    kind: ObjectType
    origin: Call

    @property
    def is_owned(self) -> bool:
        return self.target in self.teardown


@dataclass(eq=False)
class Experiment:
    call: Call
    record: Record  # without its objects
    object_fields: dict[int, int]  # by position
    recipes: dict[int, Recipe]  # by position; an object that is another's parent has none
    index: int | None = None
    setup: Record | None = None  # a call to make first, whose first field is the same first object

    def __post_init__(self) -> None:
        self.ending = "skipped"  # or clean, leak, crash, timeout
        self.traced: TracedCall | None = None
        self.destroyed: tuple[int, ...] = ()
        self.pinned: set[int] = set()
        self.spends = False

        self.prelude: tuple[Record, ...] = ()
        self.slots = 0
        self.slot_of: dict[int, int] = {}
        self.groups: dict[int, tuple[int, ...]] = {}
        positions = list(self.object_fields)
        for position, recipe in self.recipes.items():
            self.slot_of[position] = self.slots + recipe.target
            self.groups[position] = tuple(self.slots + slot for slot in recipe.teardown)
            before = positions[positions.index(position) - 1]
            if before not in self.recipes and recipe.parent is not None:
                self.slot_of[before] = self.slots + recipe.parent
            self.prelude += recipe.records
            self.slots += recipe.slots
        if self.setup and positions[0] in self.slot_of:
            self.prelude += (self.setup.with_field(0, bytes([self.slots - 1 - self.slot_of[positions[0]]])),)
        for position, slot in self.slot_of.items():
            self.record = self.record.with_field(self.object_fields[position], bytes([self.slots - 1 - slot]))
        self.outputs = tuple(range(self.slots, self.slots + len(self.call.outputs)))
        self.data = Program(b"", (*self.prelude, self.record)).encode()

    @property
    def outcome(self) -> Outcome:
        result, kind = self.traced.result if self.traced else 0, self.call.function.result
        return (
            "zero" if result == 0 else "negative" if result < 0 and (kind.signed or kind.kind == "enum") else "positive"
        )

    @property
    def is_productive(self) -> bool:
        traced = self.traced
        return bool(traced and not traced.escaped and (any(traced.kept) or (traced.heap and any(traced.heap[:2]))))

    @property
    def history(self) -> set[int]:
        return {record.call for record in self.prelude}

    @property
    def gone(self) -> set[int]:
        """The positions of owned objects that needed no destroying afterwards."""
        return {at for at, slot in self.slot_of.items() if self.owns(at) and slot not in self.destroyed}

    def owns(self, position: int) -> bool:
        return any(self.slot_of[position] in group for group in self.groups.values())

    def run_with(self, teardown: list[tuple[int, ...]]) -> Run:
        return Run(self.data, len(self.prelude), tuple(slot for group in teardown for slot in group))

    @property
    def borrowed(self) -> tuple[int, ...]:
        return tuple(slot for position, slot in self.slot_of.items() if not self.owns(position))

    def accept(self, trace: CallTrace) -> bool:
        made = trace.calls[len(self.prelude) :]
        if self.ending == "clean":
            return True
        if made and (trace.ending == "clean" or self.ending == "skipped"):
            self.ending, self.traced = trace.ending, made[0]
            self.destroyed = tuple(each.slot for each in trace.destroyed)
        return self.ending == "clean"

    def needed_by_later(self, trace: CallTrace, group: tuple[int, ...]) -> bool:
        """Whether destroying the group broke something that was destroyed after it."""
        steps = [at for at, each in enumerate(trace.destroyed) if each.slot in group]
        if not steps or steps[-1] == len(trace.destroyed) - 1:
            return False
        heap = trace.destroyed[steps[-1]].heap
        # Stale pointers are common, so they count only in a new object, or in the one that the call works on.
        suspect = group != self.outputs and (
            any(self.traced.kept if self.traced else ()) or group != next(iter(self.groups.values()))
        )
        return trace.ending == "crash" or bool(suspect and heap and heap.dangling)


def perform(experiments: list[Experiment], observer: Observer) -> None:
    """The observer skips what is already freed, so destroying containers first shows what was moved into them."""
    forward = observer.run(
        [each.run_with([*each.groups.values(), each.outputs, each.borrowed]) for each in experiments]
    )
    again = []
    for experiment, trace in zip(experiments, forward, strict=True):
        experiment.accept(trace)
        if experiment.traced and experiment.traced.returned and _has_other_order(experiment):
            experiment.pinned = {
                at for at, group in experiment.groups.items() if experiment.needed_by_later(trace, group)
            }
            again.append(experiment)
    backward = observer.run([each.run_with([each.outputs, *reversed(each.groups.values())]) for each in again])
    for experiment, trace in zip(again, backward, strict=True):
        if experiment.ending == "clean":
            experiment.pinned |= {
                at for at, group in experiment.groups.items() if experiment.needed_by_later(trace, group)
            }
            experiment.spends = not experiment.pinned and experiment.needed_by_later(trace, experiment.outputs)
        experiment.accept(trace)
    # What lives in the caller's memory is never seen to be freed: find out what must be left alone.
    for omitted in (0, 1):
        failed = [each for each in experiments if each.ending == "crash" and each.traced and each.traced.returned]
        failed = [each for each in failed if not omitted or len(each.groups) > 1]
        runs = [each.run_with([*each.groups.values()][: -1 if omitted else None]) for each in failed]
        for experiment, trace in zip(failed, observer.run(runs), strict=True):
            if experiment.accept(trace):
                experiment.pinned = set()


def _has_other_order(experiment: Experiment) -> bool:
    assert experiment.traced
    groups = [*experiment.groups.values(), tuple(slot.index for slot in experiment.traced.kept if slot)]
    separate = [group for group in groups if set(group) & set(experiment.destroyed)]
    present = [group for group in groups if group]
    return len(present) > 1 and (experiment.ending != "clean" or len(separate) == len(present))
