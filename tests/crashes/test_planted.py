"""A quick part of `python -m benchmarks.planted`: one library and its sound twin, with Harrow's own harnesses."""

from stage_runner.contracts.harnesses import HarnessIndex
from stage_runner.documents import load
from tests.support.planted import PLANTED, compare

STAGES = ("plan", "synthesize", "build")
# Each bug by two inputs, so that finding it twice would show.
TRIGGERS = [
    b"ta\ntb\n",
    b"x\ntone\ntwo\n",
    b"u[\n",
    b"c1\nu[\n",
    b"s a\n",
    b"s  \n",
    b"l5\n",
    b"l9\n",
    b"q!\n",
    b"\nq!\n",
]


def pipeline(task, built_harness):
    ready = load(task.folder.harness_index, HarnessIndex).ready
    return built_harness(task, next(each.name for each in ready if "framer_feed" in each.targets))


def test_every_planted_bug_is_exactly_one_real_bug(built_task, built_harness, judge):
    task = built_task("planted/framer", *STAGES)
    harness = pipeline(task, built_harness)
    for data in TRIGGERS:
        harness.crash(data)
    findings = [finding.model_dump() for finding in judge(task).values()]
    assert compare(task.folder.source, findings, sound=False) == (5, [], [])
    assert len(findings) == 5


def test_the_sound_twin_and_its_traps_give_no_real_bug(built_task, built_harness, judge):
    files = {path.name: path.read_text() for path in (PLANTED / "framer").iterdir()}
    task = built_task(files | {"switch.h": "#define SOUND 1\n"}, *STAGES, "probe", *STAGES)
    assert not any("ERROR" in pipeline(task, built_harness).report(data) for data in TRIGGERS)
    assert task.run("run", round=1, wall_seconds=120, cpu_seconds=2).executions > 1000
    assert {finding.verdict for finding in judge(task).values()} <= {"false_positive"}
