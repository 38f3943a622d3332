"""The command in this process, over the scripted graph and executor."""

import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from control_plane.cli import following
from control_plane.cli.durations import format_duration, parse_duration
from control_plane.cli.failures import report
from control_plane.cli.main import app
from tests.support.scripting import ScriptedExecutor, scripted

BUG = {
    "id": "bug1",
    "verdict": "real_bug",
    "crash_type": "overflow",
    "function": "[red]f\x1b[2J",
    "file": "a.c",
    "line": 7,
}


class Logging(ScriptedExecutor):
    def start(self, launch):
        launch.log.write_bytes(f"{launch.request.key} said \x1b[2Jé".encode() + b"\xe9\n")
        super().start(launch)


@pytest.fixture
def harrow(small_plane, monkeypatch, capsys):
    monkeypatch.setattr("control_plane.scheduler.loop.executor_for", lambda *_, **__: Logging())
    monkeypatch.setattr(following, "POLL_SECONDS", 0.02)

    def run(*arguments):
        try:
            app([str(argument) for argument in arguments], prog_name="harrow")
        except SystemExit as ended:
            status = ended.code
        except Exception as failure:
            status = report(failure)
        printed, said = capsys.readouterr()
        assert "Traceback" not in said, said
        return status, printed, said

    return run


@pytest.fixture
def fuzz(harrow, tmp_path):
    (tmp_path / "lib").mkdir()

    def fuzz(*findings, options=()):
        script = scripted("run-1-0", result={"executions": 1234, "findings": list(findings)}).build_command
        return harrow("fuzz", tmp_path / "lib", "--build-command", script, *options)

    return fuzz


def test_json_is_the_job_view_and_nothing_else(fuzz):
    status, printed, said = fuzz(options=["--json", "--time", "1h30m", "--fuzz-cpu", "90"])
    job = json.loads(printed)
    assert (status, job["status"], job["result"]["executions"]) == (0, "success", 1234)
    assert (job["spec"]["total_time_budget"], job["spec"]["fuzz_cpu_budget"]) == (5400, 90)
    assert "run-1-0" in said


def test_the_summary_says_what_was_found_and_where_and_keeps_it_as_text(fuzz):
    status, printed, _ = fuzz(BUG, BUG | {"id": "odd1", "verdict": "unknown"})
    assert status == 1
    for expected in ("Found 1 real bug", "overflow in [red]f[2J at a.c:7 (new)", "bug1/crash_info.md", "odd1", "1,234"):
        assert expected in printed


def test_only_a_real_bug_that_is_not_dismissed_gives_status_1(fuzz, harrow):
    assert fuzz(BUG | {"verdict": "unknown"})[0] == 0
    assert fuzz(BUG)[0] == 1
    assert harrow("findings", "dismiss", "bug1", "--reason", "Trusted input.")[0] == 0
    assert "dismissed" in harrow("findings")[1]
    assert fuzz(BUG)[0] == 0
    assert json.loads(harrow("findings", "reopen", "bug1", "--json")[1])["status"] == "open"


def test_a_replay_asks_for_the_source_where_the_original_was_an_upload_or_is_gone(harrow, small_plane):
    (upload := small_plane.service.output.uploads / "abcd").mkdir(parents=True)
    (upload / "lib.tar").write_text("as it was")
    small_plane.replica()
    small_plane.ended(small_plane.submit(scripted(code_url="upload:abcd", result={"findings": [BUG]})))
    status, _, said = harrow("repro", "bug1")
    assert (status, "upload" in said, "--source" in said) == (2, True, True), said
    harrow("findings", "dismiss", "bug1", "--reason", "So that its task can go.")
    assert "Removed 1 task." in harrow("prune", "--older-than", "0")[1]
    status, _, said = harrow("repro", "bug1")
    assert (status, "pruned" in said, "--source" in said) == (2, True, True), said


def test_tasks_show_logs_and_prune_look_at_earlier_tasks(fuzz, harrow):
    assert harrow("show")[0] == 2
    job_id = json.loads(fuzz(options=["--json"])[1])["job_id"]
    assert job_id in harrow("tasks", "--status", "success")[1]
    assert "Found no bug" in harrow("show", job_id[:5])[1]
    assert harrow("logs", "--stage", "run")[1] == "==> run-1-0 <==\nrun-1-0 said [2Jé\ufffd\n"
    assert "init, run" in harrow("logs", "--stage", "biuld")[2]
    assert harrow("stop", job_id)[0] == harrow("resume", job_id)[0] == 2
    assert "Removed 0 tasks" in harrow("prune")[1]
    assert "Removed 1 task." in harrow("prune", "--older-than", "0")[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fuzz", "/no/such/folder"], "/no/such/folder does not exist"),
        (["fuzz", ""], "SOURCE: "),
        (["fuzz", ".", "--time", "400d"], "--time: "),
        (["audit", ".", "--python", "2.7"], "--python: it is not of the form"),
        (["audit", __file__], "Give the project's folder, with --file"),
        (["tasks", "--kind", "fuz"], "--kind"),
        (["show", "ab"], "four characters"),
        (["fuzz", "ftp://me:hunter2@example.invalid/x"], "not an https"),
        (["fuzz", "https://example.invalid/lib-1.0.tar.gz"], "is an archive"),
        (["fuzz", ".", "--time", "1h30"], "not a duration"),
        (["fuzz", ".", "--time", "-5"], "not a duration"),
        (["fuzz", ".", "--workers", "0"], "--workers"),
        (["fuzz", ".", "--detach"], "needs --server"),
        (["fuzz", ".", "--prefix", "/"], "would show"),
        (["fuzz", ".", "--prefix", "/no/such/prefix"], "/no/such/prefix"),
        (["show", "abcdef"], "no task"),
        (["repro", "abcdef"], "no finding"),
    ],
)
def test_wrong_input_gives_status_2_and_names_the_cause(harrow, arguments, cause):
    status, printed, said = harrow(*arguments)
    assert (status, printed, cause in said, "hunter2" in said) == (2, "", True, False), said


@pytest.mark.parametrize(
    ("name", "value"),
    [("EXECUTOR", "docker"), ("GIT_CREDENTIALS", "hunter2"), ("DATABASE_URL", "mysql://me:hunter2@x/y")],
)
def test_a_wrong_setting_is_named_without_its_value(harrow, monkeypatch, name, value):
    monkeypatch.setenv(f"HARROW_{name}", value)
    status, _, said = harrow("tasks")
    assert (status, name in said.upper(), "hunter2" in said) == (2, True, False), said


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "control_plane.cli", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"pydantic", "sqlalchemy", "langgraph", "rich.console", "fastapi"}


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [("90", 90), ("90s", 90), ("1h30m", 5400), (" 1H 30 min ", 5400), ("1.5h", 5400), ("2 days", 172_800), ("0", 0)],
)
def test_durations_read_as_people_type_them(typed, seconds):
    assert parse_duration(typed) == seconds


@pytest.mark.parametrize("typed", ["", "1h30", "1:30", "1,5h", "m", "5ms", "inf", "1e9", "10 months"])
def test_an_ambiguous_duration_is_refused(typed):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(typed)


@given(st.floats(0, 1e8))
def test_a_printed_duration_reads_back_as_about_the_same(seconds):
    assert parse_duration(format_duration(seconds)) == pytest.approx(seconds, rel=0.06, abs=0.06)
