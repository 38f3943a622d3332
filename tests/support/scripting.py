"""A graph and an executor that do as they are told, for exercising the real scheduler on a real database."""

import json
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt

from control_plane.executors.base import Observation
from stage_runner.contracts.stage import StageResult
from stage_runner.contracts.task import TaskSpec
from stage_runner.documents import save

OUTPUTS = {
    "init": {"files": 1},
    "analysis": {"build_system": "make", "functions": 1},
    "synthesize": {"written": []},
    "run": {"executions": 1, "cpu_seconds": 1},
}


def scripted(*asks, result=None, interim=None, seconds=600, code_url="https://example.invalid/owner/lib.git", **spec):
    """A task that runs `init`, then each ask: stage keys apart by spaces, with `&` before a background one."""
    script = {"asks": ["init-1-0", *asks], "result": result or {}, "interim": interim, "seconds": seconds}
    return TaskSpec(code_url=code_url, build_command=json.dumps(script), **spec)


class State(TypedDict, total=False):
    spec: dict[str, Any]
    step: int
    done: bool
    answers: list[str]
    result: dict[str, Any]
    error: dict[str, Any] | None


def scripted_graph():
    graph = StateGraph(State)
    graph.add_node("ask", _ask)
    graph.add_edge(START, "ask")
    graph.add_conditional_edges("ask", lambda state: END if state["done"] else "ask")
    return graph


def _ask(state):
    """The result's `warnings` list every answer that the graph was given, in order."""
    script, step = json.loads(state["spec"]["build_command"]), state.get("step", 0)
    ask = {"calls": [], "background": []}
    for key in script["asks"][step].split():
        stage, attempt, shard = key.lstrip("&").rsplit("-", 2)
        call = {"stage": stage, "attempt": int(attempt), "shard": int(shard), "seconds": script["seconds"]}
        ask["background" if key.startswith("&") else "calls"].append(call)
    results = [StageResult.model_validate(result) for result in interrupt(ask)["results"]]
    answers = [*state.get("answers", []), *(result.key for result in results)]
    error = next((result.error.model_dump() for result in results if result.error), None)
    done = error is not None or step + 1 == len(script["asks"])
    update = {"step": step + 1, "done": done, "answers": answers, "error": error, "result": script["interim"]}
    if done and not error:
        update["result"] = (
            script["result"] if "outcome" in script["result"] else {**script["result"], "warnings": answers}
        )
    return update


def write_result(launch, **fields):
    request = launch.request
    fields = {"output": OUTPUTS[request.stage]} | fields
    result = StageResult(stage=request.stage, attempt=request.attempt, shard=request.shard, **fields)
    save(launch.folder.stage(request) / "result.json", result)


class ScriptedExecutor:
    """Stages succeed at once, except those whose key is in `held`: these run until the test says otherwise."""

    def __init__(self, held=()):
        self.held = set(held)
        self.started = []
        self.released = []
        self.stopped = []
        self.abandoned = []
        self.observations = {}
        self.gone = True  # what `stop` answers

    def launches(self, key, task_id=None):
        return [one for one in self.started if one.request.key == key and task_id in (None, one.request.task_id)]

    def tell(self, launch, observation):
        self.observations[launch.request.task_id, launch.request.key, launch.retry] = observation

    def open(self, wake):
        self._wake = wake

    def hindrance(self):
        return None

    def start(self, launch):
        self.started.append(launch)
        if launch.request.key not in self.held:
            write_result(launch)
            self._wake()

    def observe(self, launch):
        return self.observations.get((launch.request.task_id, launch.request.key, launch.retry), Observation("running"))

    def release(self, launch):
        self.released.append(launch)

    def stop(self, task_id):
        self.stopped.append(task_id)
        return self.gone

    def abandon(self, task_id):
        self.abandoned.append(task_id)

    def close(self):
        pass
