"""How the calls of generated harnesses relate to the library's branches: which lead to one, and which set it up."""

from collections import Counter, defaultdict
from functools import cache, cached_property

from stage_runner.contracts.plan import ExecutionPlan, PlannedCall
from stage_runner.coverage.gaps import Gaps
from stage_runner.documents import load_or_empty
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.objects import ObjectType
from stage_runner.synthesis.program import Program, Record, decode

SETTERS = 4
# A name that more calls assign than this says nothing about any of them. Nor does a helper that many share.
MOST_SETTERS_OF_A_NAME = 16
MOST_CALLERS_OF_A_HELPER = 4
WEIGHT_OF_A_HELPER = 0.3


class CallMap:
    """Calls go by the ids that inputs have for them."""

    def __init__(self, gaps: Gaps) -> None:
        self._gaps = gaps
        plan = load_or_empty(gaps.measurement.folder.execution_plan, ExecutionPlan)
        self.plans = {harness.name: harness for harness in plan.harnesses}
        self.fields = cache(lambda call: self._knowledge.step_of(self.calls[call]).fields)
        self.distances = cache(self._find_distances)
        self.setters = cache(self._find_setters)
        self.offered = cache(self._find_offered)

    @cached_property
    def calls(self) -> dict[int, Call]:
        return {call.id: call for call in self._knowledge.usable} if self.plans else {}

    def program(self, harness: str, data: bytes) -> Program:
        """With a pipeline's default calls spelled out, so that their arguments can be changed."""
        program = decode(data)
        if program.records or harness not in self.plans:
            return program
        defaults = [planned for planned in self.plans[harness].calls if planned.default]
        return Program(program.payload, tuple(Record(self._id_of(one), repeats=one.repeats) for one in defaults))

    def places_for(self, call: int, program: Program) -> range:
        """The positions in the program at which the objects that the call needs have been made."""
        missing = set(self.calls[call].needs)
        for at, record in enumerate(program.records):
            if not missing:
                return range(at, len(program.records) + 1)
            missing -= self._made.get(record.call, set())
        return range(0) if missing else range(len(program.records), len(program.records) + 1)

    def _find_offered(self, harness: str) -> set[int]:
        planned = self.plans[harness].calls if harness in self.plans else []
        return {self._id_of(one) for one in planned} & self.calls.keys()

    def _find_setters(self, branch: int) -> list[int]:
        """The calls that assign the rarest of the names in its condition: a flag's or a handler's setter."""
        scores: dict[int, float] = defaultdict(float)
        for name in self._gaps.names_in_condition(branch):
            setters = self._assigners.get(name, {})
            for call, weight in setters.items() if len(setters) <= MOST_SETTERS_OF_A_NAME else ():
                scores[call] += weight / len(setters)
        return sorted(scores, key=lambda call: (-scores[call], call))[:SETTERS]

    def _find_distances(self, call: int) -> dict[int, int]:
        """To each function that the call leads to."""
        function = self._gaps.by_symbol(self.calls[call].function.symbol)
        return {} if function is None else dict(self._gaps.calls_from([function], lambda _: True))

    def _id_of(self, planned: PlannedCall) -> int:
        return self._knowledge.catalog.calls[planned.call].id

    @cached_property
    def _assigners(self) -> dict[str, dict[int, float]]:
        close = [(call, *found) for call in self.calls for found in self.distances(call).items() if found[1] <= 1]
        callers = Counter(function for _, function, _ in close)
        assigners: dict[str, dict[int, float]] = defaultdict(dict)
        for call, function, distance in close:
            if distance == 0 or callers[function] <= MOST_CALLERS_OF_A_HELPER:
                for name in self._gaps.names_assigned(function):
                    assigners[name].setdefault(call, WEIGHT_OF_A_HELPER**distance)
        return assigners

    @cached_property
    def _made(self) -> dict[int, set[ObjectType]]:
        return {call.id: set(call.makes) for call in self.calls.values()}

    @cached_property
    def _knowledge(self) -> Knowledge:
        return Knowledge.of(self._gaps.measurement.folder)
