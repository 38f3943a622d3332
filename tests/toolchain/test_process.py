import sys

from stage_runner.toolchain.process import run_bounded
from tests.support.processes import has_ended
from tests.support.waiting import wait_for


def test_a_program_that_never_ends_is_stopped():
    result = run_bounded(["sleep", "100000"], seconds=0.05)
    assert (result.timed_out, result.ok) == (True, False)


def test_children_do_not_outlive_the_program():
    result = run_bounded(["sh", "-c", "sleep 100000 & echo $!"], seconds=60)
    assert result.ok
    wait_for(lambda: has_ended(int(result.text)))


def test_a_time_out_also_ends_children_in_other_process_groups(tmp_path):
    script = "setsid sleep 100000 & echo $! >pid; wait"
    for seconds in (0.2, 2, 20):  # a loaded machine may not have started the child in time
        run_bounded(["sh", "-c", script], seconds=seconds, cwd=tmp_path)
        if pid := "".join(path.read_text() for path in tmp_path.iterdir()):
            break
    wait_for(lambda: has_ended(int(pid)))


def test_long_output_keeps_its_start_and_its_end():
    result = run_bounded(["seq", "1000000"], seconds=60, output_limit=1000)
    assert result.text.startswith("1\n2\n")
    assert result.text.endswith("\n1000000\n")
    assert len(result.output) < 1100


def test_cpu_time_and_the_ending_signal_are_reported():
    script = "import os, time\nwhile time.process_time() < 0.1: pass\nos.kill(os.getpid(), 15)"
    result = run_bounded([sys.executable, "-c", script], seconds=60)
    assert result.exit_code == -15
    assert result.cpu_seconds >= 0.09
