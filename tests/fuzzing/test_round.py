"""Budgets, scheduling and sharing within a round."""

import resource
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from stage_runner.__main__ import run_stage
from stage_runner.contracts.fuzzing import RunLedger, RunOutput
from stage_runner.contracts.stage import StageProgress
from stage_runner.documents import load, load_or_empty, save
from stage_runner.fuzzing import round as fuzzing_round
from stage_runner.fuzzing.fuzzer import Fuzzer
from stage_runner.fuzzing.ledger import LEDGER
from stage_runner.fuzzing.prospects import Prospects
from stage_runner.seeds.corpus import add_inputs
from stage_runner.stages.run import rss_limit_mb
from stage_runner.toolchain.process import run_bounded
from tests.support.processes import descendants_named, has_ended
from tests.support.waiting import wait_for

KEY = b"open sesame"


def cpu_by_harness(task, shard=0):
    prospects = load_or_empty(task.folder.work / f"fuzzing/shard-{shard}/prospects.json", Prospects)
    return {name: prospect.cpu_seconds for name, prospect in prospects.harnesses.items()}


def request_for(task, shard=0, **params):
    request = task.context("run", cores=1, round=1, wall_seconds=300, **params).request
    request.shard = shard
    save(path := task.folder.stage(request) / "request.json", request)
    return path


@pytest.mark.parametrize("cores", [1, 3])
def test_a_round_spends_nearly_all_of_its_cpu_and_never_more(task, cores):
    task.add("ladder")
    task.add("flat")
    started = time.time()
    output = task.fuzz(1.5, cores=cores)
    assert 1.35 < output.cpu_seconds <= 1.5
    assert output.edges > 10
    assert started < output.first_execution_at < time.time()
    assert not descendants_named("ladder", "flat")


def test_the_cpu_counted_is_what_the_kernel_charged(task):
    task.add("ladder")
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = task.fuzz(1)
    charged = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    assert output.cpu_seconds == pytest.approx(charged, abs=0.15)


def test_a_round_without_a_cpu_budget_ends_by_the_clock(task):
    task.add("flat")
    output = task.fuzz(None, wall_seconds=1)
    assert output.cpu_seconds < 1.2
    assert "run_no_progress" not in output.signals


def test_a_plateau_ends_the_round(task, monkeypatch):
    monkeypatch.setattr(fuzzing_round, "PLATEAU_SECONDS", 1)
    task.add("flat")
    output = task.fuzz(60)
    assert output.signals == ["run_no_progress"]
    assert output.cpu_seconds < 5


def test_a_fuzzer_that_will_not_pause_is_killed_and_the_round_keeps_its_figures(task, monkeypatch):
    monkeypatch.setattr(fuzzing_round, "FINALIZE_SECONDS", 0.2)
    monkeypatch.setattr(fuzzing_round.Round, "_is_over", lambda round_: round_._output.executions >= 2)
    task.add("trouble", [b"sleep"])
    output = task.fuzz(None)
    assert output.signals == ["run_finalize_timeout"]
    assert output.executions == 2


def test_cpu_goes_to_the_harness_that_gains(task):
    task.add("flat")
    task.add("ladder")
    task.fuzz(1.5)
    spent = cpu_by_harness(task)
    assert spent["ladder"] > 2 * spent["flat"] > 0


def test_where_none_gains_cpu_goes_by_weight(task):
    task.add("flat", weight=5)
    task.add("locked", weight=1)
    task.fuzz(2)
    spent = cpu_by_harness(task)
    assert spent["flat"] > 2 * spent["locked"] > 0


def test_hit_counts_fill_a_corpus_only_once_its_harness_has_stalled(task):
    task.add("tally")
    task.fuzz(0.4)
    assert len(task.corpus("tally")) <= 3
    task.fuzz(1.3)
    assert len(task.corpus("tally")) >= 6


def test_a_fuzzer_starts_again_with_other_options_once_its_harness_stalls(task, monkeypatch):
    commands, command_of = [], Fuzzer._command
    monkeypatch.setattr(Fuzzer, "_command", lambda fuzzer: commands.append(command_of(fuzzer)) or commands[-1])
    task.add("flat")
    task.fuzz(1.8)
    assert ["-entropic=0" in command for command in commands] == [True, False]


def test_an_edge_counts_once_whichever_binaries_reach_it(task):
    task.add("locked", [KEY])
    alone = task.fuzz(0.3).edges
    task.add("behind_lock", [KEY])
    assert 0 < task.fuzz(0.4).edges - alone <= 4


@pytest.mark.parametrize("second_format", ["keys", "other"])
def test_only_harnesses_of_one_format_share_their_finds(task, second_format):
    task.add("locked", [KEY], format="keys", weight=2)
    task.add("behind_lock", format=second_format)
    task.fuzz(0.8)
    assert (KEY in task.corpus("behind_lock")) == (second_format == "keys")


def test_a_running_round_takes_up_new_harnesses_and_inputs_from_other_shards(task):
    task.add("flat")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(task.fuzz, 60, stop_at_crash=True, background=True)
        wait_for(lambda: cpu_by_harness(task).get("flat"))
        task.add("trouble")
        wait_for(lambda: cpu_by_harness(task).get("trouble"))
        add_inputs(task.folder.corpus("trouble"), [b"assert"])
        assert running.result().new_crashes
    assert task.crash_types() == {"assertion-failure"}


def test_spending_survives_a_killed_stage_and_no_fuzzer_does(task):
    task.add("ladder")
    request = request_for(task, cpu_seconds=2.5)
    ledger = request.with_name(LEDGER)
    with subprocess.Popen([sys.executable, "-m", "stage_runner", request]) as stage:
        wait_for(lambda: load_or_empty(ledger, RunLedger).output.cpu_seconds > 0.8)
        fuzzers = psutil.Process(stage.pid).children(recursive=True)
        stage.kill()
    assert fuzzers
    wait_for(lambda: all(has_ended(each.pid) for each in fuzzers))
    before, spent_before = load(ledger, RunLedger), cpu_by_harness(task)["ladder"]

    output = RunOutput.model_validate(run_stage(request).output)
    assert output.cpu_seconds <= 2.5
    assert output.executions > before.output.executions
    assert output.first_execution_at == before.output.first_execution_at
    assert cpu_by_harness(task)["ladder"] - spent_before <= 2.5 - before.output.cpu_seconds
    assert load(request.with_name("progress.json"), StageProgress).executions == output.executions


def test_the_binary_is_a_plain_libfuzzer_target_when_run_by_hand(task):
    task.add("ladder")
    done = run_bounded([task.folder.binary("ladder"), "-runs=20000", task.folder.corpus("ladder")], seconds=120)
    assert done.ok
    assert "Done 20000 runs" in done.text
    assert len(task.corpus("ladder")) > 2


@pytest.mark.parametrize(("memory_mb", "cores"), [(300, 1), (4096, 2), (4096, 64), (100_000, 2)])
def test_the_rss_limit_is_below_the_stages_memory(memory_mb, cores):
    assert 0 < rss_limit_mb(memory_mb, cores) <= memory_mb / 2
