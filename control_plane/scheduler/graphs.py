"""One step of a task's graph: from an answer to its next question, or to its end."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from control_plane.store.database import Store
from stage_runner.contracts.base import Problem
from stage_runner.contracts.task import TaskKind, TaskSpec
from workflow.protocol import Answer, Ask


@dataclass(frozen=True)
class Step:
    ask: Ask | None  # None once the graph has ended
    result: dict[str, Any] | None
    error: Problem | None


class Graphs:
    """LangGraph takes a second to import, so that waits until the opening stages are under way."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._compiled: dict[TaskKind, Any] = {}

    def load(self, kind: TaskKind) -> None:
        """Slow the first time: call it outside a transaction."""
        if kind in self._compiled:
            return
        from control_plane.store import checkpoints
        from workflow.graphs import graph_for

        checkpoints.create_tables(self._store)
        self._compiled[kind] = graph_for(kind).compile()

    def step(self, connection: Connection, task_id: str, spec: TaskSpec, answer: Answer | None) -> Step:
        import langsmith
        from langgraph.types import Command

        from control_plane.store import checkpoints

        saver = checkpoints.saver(connection)
        graph = self._compiled[spec.kind].copy({"checkpointer": saver})
        given: Any = (
            Command(resume=answer.model_dump(mode="json")) if answer else {"spec": spec.model_dump(mode="json")}
        )
        # A LANGSMITH_* variable that happens to be set must send nothing anywhere.
        with langsmith.tracing_context(enabled=False):
            state = graph.invoke(given, {"configurable": {"thread_id": task_id}}, durability="exit")
        if "__interrupt__" in state:
            checkpoints.keep_latest(connection, task_id)
            (interrupt,) = state["__interrupt__"]
            return Step(Ask.model_validate(interrupt.value), state.get("result"), None)
        saver.delete_thread(task_id)
        return Step(None, state.get("result"), Problem.model_validate(state["error"]) if state.get("error") else None)
