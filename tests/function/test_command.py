"""The command and the graph, on tasks that need no fuzzing, and one that goes all the way."""

import contextlib
import json
import os
import pty
import subprocess
from pathlib import Path

import pytest

from tests.end_to_end.conftest import HARROW, Harrow
from tests.function.sources import LIBRARY, NOTE_C
from tests.support.tasks import write_files


@pytest.fixture
def harrow(tmp_path):
    write_files(tmp_path / "note", LIBRARY)
    harrow = Harrow(tmp_path / "home")
    harrow.source = str(tmp_path / "note")
    return harrow


def test_knowledge_is_made_once_then_reused_for_a_harness_that_succeeds(harrow):
    status, first = harrow.run("harness", harrow.source, "--function", "skip_blanks", "--knowledge-only")
    assert (status, first["result"]["harness"], len(first["result"]["artifacts"])) == (0, None, 6)

    # An edit that keeps a file's size and time must not be lost to the sharing of snapshots.
    edited = Path(harrow.source, "checksum.c")
    stamp = edited.stat().st_mtime_ns
    edited.write_text(edited.read_text().replace("251", "241"))
    os.utime(edited, ns=(stamp, stamp))
    options = ["--knowledge-dir", first["output_dir"], "--artifacts", "calls.txt, params", "--trial", "0.3s"]
    status, second = harrow.run("harness", harrow.source, *options)

    result, folder = second["result"], Path(second["output_dir"])
    assert (status, result["run"]["status"], result["function"]["name"]) == (0, "success", "skip_blanks")
    assert result["function_coverage"] == {"covered": 4, "total": 4} and result["executions"] > 0
    assert result["artifacts"] == ["knowledge/calls.txt", "knowledge/params.txt"]
    assert json.loads((folder / "run_summary.json").read_text()) == result
    assert (folder / "source/note.c").samefile(Path(first["output_dir"], "source/note.c"))
    assert "241" in (folder / "source/checksum.c").read_text()
    assert "The harness for skip_blanks works." in harrow.plainly("show", second["job_id"]).stdout


def test_in_a_script_what_is_missing_or_ambiguous_is_wrong_usage(harrow):
    assert harrow.plainly("harness", harrow.source).returncode == 2
    wrong = harrow.plainly("harness", harrow.source, "--function", "helper", "--artifacts", "sauce")
    assert wrong.returncode == 2 and "'sauce' is none of" in wrong.stderr
    ambiguous = harrow.plainly("harness", harrow.source, "--function", "helper")
    assert ambiguous.returncode == 2 and "note.c:31  static int helper(const char *text)" in ambiguous.stderr


def test_on_a_terminal_it_asks_for_the_function_and_then_for_which_one(harrow):
    ours, theirs = pty.openpty()
    os.write(ours, b"helper\n7\n2\n")
    command = [HARROW, "harness", harrow.source, "--knowledge-only", "--artifacts", "source"]
    with subprocess.Popen(
        command, env=harrow.environment, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE
    ) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # which is how a terminal ends
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)

    assert process.returncode == 0 and shown.count(b"Which one (1-2)") == 2
    [source] = harrow.files("knowledge/source.txt")
    assert NOTE_C.splitlines()[30] in source.read_text()
