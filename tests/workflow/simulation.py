"""A control plane with a simulated clock, whose stages give scripted results."""

from dataclasses import dataclass, field
from unittest import mock

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from stage_runner.contracts.base import Problem
from stage_runner.contracts.catalog import STAGES
from stage_runner.contracts.stage import StageResult
from stage_runner.contracts.task import TaskSpec
from workflow.fuzz.graph import take
from workflow.fuzz.routes import next_step
from workflow.fuzz.state import FuzzState
from workflow.graphs import graph_for
from workflow.protocol import Answer, Ask

CORES = 2
EPOCH = 1_000_000
MAX_STEPS = 20_000
COVERAGE = {"branches": {"covered": 30, "total": 100}, "functions": {"covered": 5, "total": 10}}
BROKEN = Problem(code="broken", message="It broke.")
NO_HARNESS = Problem(code="no_harness", message="Nothing compiled.")


def finding(crash, verdict="real_bug"):
    return {"id": crash, "verdict": verdict, "crash_type": "heap-buffer-overflow"}


USUAL = {
    "init": lambda params: {"files": 3},
    "analysis": lambda params: {"build_system": "make", "functions": 10},
    "plan": lambda params: {"harnesses": 2, "changed": params["round"] <= 2},
    "synthesize": lambda params: {"written": ["a"]},
    "build": lambda params: {"ready": ["a"]},
    "probe": lambda params: {"functions": 10},
    "run": lambda params: {},
    "coverage-analysis": lambda params: {"coverage": COVERAGE, "decision": "run"},
    "per-input-replay": lambda params: {"inputs": 10, "blocked_branches": 3},
    "improve-harness": lambda params: {"next": "build"},
    "crash-triage": lambda params: {"suspects": params["crashes"]},
    "fix-harness": lambda params: {"changed": ["a"]},
    "re-build": lambda params: {"crashes": params["crashes"]},
    "re-run": lambda params: {"crashes": params["crashes"]},
    "crash-analysis": lambda params: {"findings": [finding(crash) for crash in params["crashes"]]},
    "repro": lambda params: {**params, "outcome": "fixed", "detail": ""},
    "report": lambda params: params["so_far"],
}


@dataclass
class Simulation:
    """`script(call)` gives changes to a stage's usual output, and to its "seconds"; or a Problem."""

    script: object
    clock: float = 0
    calls: list = field(default_factory=list)  # in the order in which they started
    results: dict = field(default_factory=dict)
    unjoined: list = field(default_factory=list)
    result: dict | None = None
    error: dict | None = None

    @property
    def stages(self):
        return [call.stage for call in self.calls]

    def params(self, stage):
        return [call.params for call in self.calls if call.stage == stage]

    def answer(self, question):
        """As soon as one of the awaited stages has ended, as the scheduler does."""
        ask = Ask.model_validate(question)
        assert all(call in ask.calls + ask.background for call in self.unjoined if call.stage == "run")
        for call in sorted(ask.background + ask.calls, key=lambda call: call.stage != "run"):
            if call.key not in self.results:
                self.calls.append(call)
                self.results[call.key] = self.execute(call)
        results = [self.results[call.key] for call in ask.calls]
        ends = {
            stage: max(each.started_at + each.wall_seconds - EPOCH for each in results if each.stage == stage)
            for stage in {each.stage for each in results}
        }
        self.clock = max(self.clock, min(ends.values()))
        ended = [each for each in results if ends[each.stage] <= self.clock]
        self.unjoined = ask.background + [call for call in ask.calls if ends[call.stage] > self.clock]
        return Answer(results=ended, elapsed_seconds=self.clock).model_dump(mode="json")

    def execute(self, call):
        STAGES[call.stage].params.model_validate(call.params)
        result = StageResult(stage=call.stage, attempt=call.attempt, shard=call.shard, started_at=EPOCH + self.clock)
        changes = self.script(call) or {}
        if isinstance(changes, Problem):
            return result.model_copy(update={"error": changes, "wall_seconds": 0.5})
        output = USUAL[call.stage](call.params) | changes
        seconds = min(output.pop("seconds", call.seconds if call.stage == "run" else 1), call.seconds)
        if call.stage == "run":
            seconds = min(seconds, call.params["wall_seconds"], (call.params["cpu_seconds"] or 1e9) / CORES)
            spent = {"executions": 1000, "cpu_seconds": seconds * CORES, "cores": CORES}
            output = spent | {"first_execution_at": result.started_at + 0.25} | output
        return result.model_copy(update={"output": output, "wall_seconds": seconds})


def by_stage(**scripts):
    """Each stage's changes: one for all its attempts, or a list with one for each of the first attempts."""

    def script(call):
        entry = scripts.get(call.stage.replace("-", "_"))
        return dict(enumerate(entry, 1)).get(call.attempt) if isinstance(entry, list) else entry

    return script


def simulate(script=None, **spec):
    """Takes the steps and routes without LangGraph, which is many times as fast."""
    simulation = Simulation(script or by_stage())
    state = FuzzState(spec=TaskSpec(code_url="library", **spec))
    with mock.patch("workflow.asking.interrupt", simulation.answer):
        for _ in range(MAX_STEPS):
            if (step := next_step(state)) is None:
                simulation.result = state.result.model_dump(mode="json")
                simulation.error = state.error and state.error.model_dump()
                return simulation
            take(step, state)
    raise AssertionError(f"The task does not end: {simulation.stages[-30:]}")


def simulate_in_langgraph(script=None, **spec):
    """Compiles the graph anew for every answer, as a task that is resumed by another process each time."""
    simulation, saver = Simulation(script or by_stage()), InMemorySaver()
    message = {"spec": TaskSpec(code_url="library", **spec).model_dump(mode="json")}
    while True:
        values = (
            graph_for(spec.get("kind", "fuzz")).compile(saver).invoke(message, {"configurable": {"thread_id": "task"}})
        )
        if "__interrupt__" not in values:
            simulation.result, simulation.error = values["result"], values["error"]
            return simulation
        message = Command(resume=simulation.answer(values["__interrupt__"][0].value))
