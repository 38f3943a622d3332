"""How a graph and the control plane talk.

A graph starts from `{"spec": TaskSpec as JSON}`. A node interrupts with an `Ask` and is resumed with an `Answer`,
both as JSON. The graph ends with `result` or `error` (a `Problem`) in its state. It may set `result` earlier too,
and the job view shows that while the task runs.
"""

from typing import Any, TypedDict

from stage_runner.contracts.base import Model
from stage_runner.contracts.stage import StageCall, StageResult


class Channels(TypedDict, total=False):
    """Plain JSON, so that a checkpoint depends on no class of ours."""

    spec: dict[str, Any]
    memory: dict[str, Any]
    result: dict[str, Any] | None
    error: dict[str, Any] | None


class Ask(Model):
    """Stages to run side by side. The graph is resumed as soon as all the shards of one stage in `calls` have ended."""

    calls: list[StageCall]
    # Started too, but not waited for. Each later Ask repeats them, until it has their results.
    # One that it leaves out before that is ended.
    background: list[StageCall] = []


class Answer(Model):
    # Of the stages that have ended, in the order of the calls. One that its executor gave up on has an `error` too.
    results: list[StageResult]
    # The task's wall clock so far, summed over resumes, without time in the queue.
    elapsed_seconds: float
