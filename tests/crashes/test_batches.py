"""Experiments share a process, and what one leaves behind must not be held against the next."""

import time

import pytest

from stage_runner.contracts.crashes import Trace
from stage_runner.contracts.plan import ExecutionPlan
from stage_runner.crashes.replay import Replay, Replayer
from stage_runner.synthesis.counterfactual import explain
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.program import STRETCHED, decode
from stage_runner.synthesis.traces import CallTrace, TracedCall
from tests.crashes.test_generated import STACK, program


def test_a_batch_that_misleads_is_tried_again_one_input_at_a_time(prepared_task):
    task = prepared_task(STACK, "analysis")
    knowledge = Knowledge.of(task.folder)
    names = ["stack_create", "stack_next", "stack_shrink", "stack_describe"]
    needed = [knowledge.catalog.calls[name].id for name in ("stack_create", "stack_shrink")]

    def calls(data):
        return [record.call for record in decode(data).records]

    explained = explain(
        knowledge,
        ExecutionPlan(),
        program(task, b"", *((name,) for name in names)),
        still_crashes=lambda data: set(needed) <= set(calls(data)),
        trace_of=lambda data: CallTrace([TracedCall(call, at) for at, call in enumerate(calls(data))]),
        screen=lambda inputs: [True],
    )
    assert calls(explained.data) == needed


def test_a_payload_is_stretched_no_further_than_the_crash_needs(prepared_task):
    task = prepared_task(STACK, "analysis")

    def stretch(data):
        return int.from_bytes(decode(data).records[0].field(0)[1:], "little")

    data = program(task, b"loop", ("stack_open", STRETCHED + b"\xff\x7f"))
    calls = [TracedCall(decode(data).records[0].call, 0)]
    explained = explain(
        Knowledge.of(task.folder), ExecutionPlan(), data, lambda data: stretch(data) > 2, lambda _: CallTrace(calls)
    )
    assert 2 < stretch(explained.data) < 512


@pytest.mark.parametrize(
    ("wanted", "met", "position", "answers"),
    [
        ("memory", "memory", 1, [False, True]),
        ("memory", "timeout", 1, [False]),
        ("memory", "timeout", 0, [False]),
        ("timeout", "timeout", 1, [False, True]),
    ],
)
def test_a_batch_that_runs_out_of_time_leaves_its_last_input_open(monkeypatch, wanted, met, position, answers):
    replay = Replay(True, "", 0, position, Trace(crash_type=met, family=met))
    monkeypatch.setattr(Replayer, "run", lambda *_, **__: replay)
    replayer = Replayer(None, None, Trace(crash_type=wanted, family=wanted), time.monotonic())
    assert replayer.screen([b"a", b"b", b"c"], replayer.resembles) == answers
