"""When a call-sequence harness is fit to be exported."""

import pytest

from stage_runner.contracts.crashes import Sample, Signature, Trace
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.stage import StageResult
from stage_runner.crashes.store import CrashFolder
from stage_runner.documents import save
from stage_runner.exporting.settling import is_settled


def harness(shape):
    return Harness(name="calls", shape=shape, language="c", source="calls.c", targets=[], format="bytes")


@pytest.mark.parametrize(
    ("cpu_seconds", "crash", "expected"),
    [
        (200, None, True),
        (60, None, False),
        (200, ("calls", 1010), True),
        (200, ("calls", 1080), False),
        (200, ("other", 1080), True),
    ],
)
def test_a_sequence_harness_settles_by_fuzzing_without_misuse(tmp_path, cpu_seconds, crash, expected):
    folder = TaskFolder(tmp_path)
    round_ = StageResult(stage="run", attempt=1, output={"cpu_seconds": cpu_seconds}, started_at=1000, wall_seconds=100)
    save(tmp_path / "stages/run-1/result.json", round_)
    if crash:
        signature, trace = Signature(version=1, family="leak", site=[]), Trace(crash_type="leak", family="leak")
        sample = Sample(
            name="s", harness=crash[0], revision="", binary="", seen_at=crash[1], signature=signature, trace=trace
        )
        save(CrashFolder.of(folder, "c1").sample("s") / "sample.json", sample)
    assert is_settled(folder, harness("sequence")) == expected
    assert is_settled(folder, harness("pipeline"))
