"""A round goes on, whatever its inputs do."""

import pytest

from stage_runner.crashes.store import CrashFolder
from stage_runner.fuzzing import round as fuzzing_round
from stage_runner.fuzzing.aside import aside_folder, count_aside
from stage_runner.stages import run
from stage_runner.toolchain.process import run_bounded


def test_a_bug_on_most_inputs_hides_neither_the_next_bug_nor_other_harnesses(task):
    task.add("shallow", [bytes(3)])
    task.add("ladder")
    for _ in range(8):
        output = task.fuzz(1.5)
        if len(task.crash_types()) == 2:
            break
    assert task.crash_types() == {"heap-buffer-overflow", "integer-divide-by-zero"}
    assert output.cpu_seconds > 1.2
    assert len(task.corpus("ladder")) > 10


def test_a_signature_is_new_once_and_its_inputs_are_kept(task):
    task.add("shallow", [b"\1\1"])  # so that the overflow comes first, and not by chance the other bug
    first, second = task.fuzz(0.5), task.fuzz(0.5)
    assert first.new_crashes
    assert not set(first.new_crashes) & set(second.new_crashes)
    inputs = list(task.folder.crashes.glob(f"{first.new_crashes[0]}/inputs/*"))
    assert len(inputs) > 3
    assert "heap-buffer-overflow" in run_bounded([task.folder.binary("shallow"), inputs[0]], seconds=60).text


@pytest.mark.parametrize(
    ("seed", "crash_type", "signals"),
    [
        (b"spin", "timeout", ["run_timeout"]),
        (b"malloc", "out-of-memory", ["run_resource_exhaustion"]),
        (b"grow", "out-of-memory", ["run_resource_exhaustion"]),
        (b"exit", "exit", []),
        (b"assert", "assertion-failure", []),
    ],
)
def test_a_fatal_seed_is_its_own_outcome_and_is_set_aside(task, monkeypatch, seed, crash_type, signals):
    monkeypatch.setattr(run, "LARGEST_RSS_LIMIT_MB", 400 if seed == b"malloc" else 150)
    task.add("trouble", [seed, b"harmless and longer"])
    output = task.fuzz(1.6 if seed == b"spin" else 1)
    assert task.crash_types() == {crash_type}
    assert output.signals == signals
    assert output.executions > 1000
    assert seed not in task.corpus("trouble")
    assert [path.read_bytes() for path in aside_folder(task.folder, "trouble").glob("*/*")] == [seed]


def test_a_seed_of_any_name_is_set_aside_and_returns_when_its_harness_is_rebuilt(task):
    task.add("trouble")
    (task.folder.corpus("trouble") / "sample.txt").write_bytes(b"assert")
    task.fuzz(0.3)
    assert b"assert" not in task.corpus("trouble")
    task.add("trouble")
    task.fuzz(0)
    assert b"assert" in task.corpus("trouble")


def test_thousands_of_crashing_seeds_take_turns_with_mutation(task):
    task.add("shallow", [b"%05d1" % number for number in range(5000)])
    for _ in range(5):
        task.fuzz(1.5)
        if mutants := [each for each in task.corpus("shallow") if not (len(each) == 6 and each.isdigit())]:
            break
    assert mutants
    assert 50 < count_aside(task.folder, "shallow") < 5000


def test_every_seed_is_tried_however_many_crash(task):
    task.add("shallow", [*(b"%03d1" % number for number in range(70)), b"\xff\xff, the longest and so the last\0"])
    for _ in range(10):
        task.fuzz(1.5)
        if count_aside(task.folder, "shallow") == 71:
            break
    assert count_aside(task.folder, "shallow") == 71
    assert task.crash_types() == {"heap-buffer-overflow", "integer-divide-by-zero"}


def test_a_seed_that_meets_a_real_bug_stays_aside(task, monkeypatch):
    task.add("trouble", [b"assert"])
    task.fuzz(0.3)
    monkeypatch.setattr(CrashFolder, "is_settled", lambda _: True)
    task.add("trouble")
    task.fuzz(0)
    assert b"assert" not in task.corpus("trouble")


def test_a_harness_that_waits_leaves_its_core_to_another(task, monkeypatch):
    monkeypatch.setattr(fuzzing_round, "IDLE_SECONDS", 3600)
    monkeypatch.setattr(fuzzing_round, "FINALIZE_SECONDS", 0)
    task.add("trouble", [b"sleep"])
    task.add("shallow", [bytes(3)], weight=0.01)
    assert task.fuzz(None, cores=1, stop_at_crash=True).new_crashes


def test_a_leak_is_reported_and_its_input_stays_in_the_corpus(task):
    task.add("trouble", [b"leak"])
    output = task.fuzz(0.5)
    assert task.crash_types() == {"memory-leak"}
    assert len(output.new_crashes) == 1
    assert b"leak" in task.corpus("trouble")


def test_an_input_that_waits_for_ever_is_an_idle_timeout(task, monkeypatch):
    monkeypatch.setattr(fuzzing_round, "IDLE_SECONDS", 1)
    task.add("trouble", [b"sleep"])
    output = task.fuzz(0.4)
    assert "run_idle_timeout" in output.signals
    assert task.crash_types() == {"timeout"}
    assert output.executions > 1000


def test_a_report_survives_megabytes_of_the_librarys_own_output(task):
    task.add("trouble", [b"assert", b"chatter"])
    (task.folder.corpus("trouble") / "later").write_bytes(b"exit")
    task.fuzz(0.8)
    assert task.crash_types() == {"assertion-failure", "exit"}
    assert all(path.stat().st_size < 20_000 for path in task.folder.crashes.glob("*/samples/*/report.txt"))


def test_a_round_can_stop_at_the_first_crash(task):
    task.add("shallow")
    output = task.fuzz(30, stop_at_crash=True)
    assert output.new_crashes
    assert output.cpu_seconds < 5


def test_a_harness_that_cannot_start_does_not_stop_the_others(task):
    task.add("flat")
    task.add("ladder")
    task.folder.binary("flat").unlink()
    assert task.fuzz(0.4).executions > 1000
    task.folder.binary("ladder").unlink()
    assert task.fuzz(0.4).executions == 0
