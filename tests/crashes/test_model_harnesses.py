"""Crashes of harnesses that a model wrote, and a model's opinions of crashes."""

import pytest

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.harnesses import HarnessIndex
from stage_runner.documents import load, save
from stage_runner.seeds.corpus import add_inputs
from tests.support import parcel
from tests.support.consulting import consult
from tests.support.model_server import ModelServer
from tests.support.tasks import LIBRARIES

FRAGILE = parcel.sealed(b"fragile")
UNTERMINATED = "parcel_label((const char *)data);"
TERMINATED = "char *text = strndup((const char *)data, size); parcel_label(text); free(text);"


@pytest.fixture
def task(built_task):
    return built_task("parcel", "plan", "synthesize", "build")


@pytest.fixture
def model_harness(task, own_harness):
    def add(source):
        built = own_harness(task, "model_x", f"#include <stdint.h>\n{source}")
        index = load(task.folder.harness_index, HarnessIndex)
        index.harnesses[-1].shape = "model"
        save(task.folder.harness_index, index)
        return built

    return add


def statuses(task):
    harnesses = load(task.folder.harness_index, HarnessIndex).harnesses
    return {harness.name: harness.status for harness in harnesses if harness.shape == "model"}


def analysis(task, crash):
    return (task.folder.crashes / crash.id / "crash_analysis.md").read_text()


def test_a_crash_on_untouched_input_is_a_real_bug_and_a_true_explanation_joins_its_report(task, model_harness, judge):
    crash = model_harness(parcel.harness("parcel_open(data, size);")).crash(FRAGILE)
    assert judge(task)[crash.id].verdict == "real_bug"
    answer = parcel.ANALYSIS | {"fix": "<script>[a link](x)", "evidence": [parcel.QUOTE | {"line": 22}]}
    with ModelServer(analyse_crash=answer) as server:
        consult(task, "consult", server, closing=True)
    assert "20:         return items[size];" in server.asked("analyse_crash")[0].text
    assert [request.skill for request in server.requests] == ["analyse_crash"]
    assert "`parcel.c:20`: `return items[size];`" in analysis(task, crash)
    assert "<script>" not in analysis(task, crash)


def test_a_library_that_a_model_configured_is_fuzzed_but_shows_no_real_bug(new_task, own_harness, judge):
    files = {f"lib/{path.name}": path.read_text() for path in (LIBRARIES / "parcel").iterdir()}
    files["lib/parcel.c"] += '#include "made/limits.h"\nint parcel_most = MOST;\n'
    task = new_task(files | {"Makefile": "all:\n\tabsent-generator limits.txt\n", ".env": "hunter2"})
    with pytest.raises(ProblemError) as failure:
        task.run("analysis")
    header = {"path": "made/limits.h", "content": "#define MOST 9 /* it's $(touch pwned) */\n"}
    good = {"sources": ["lib/*.c"], "include_dirs": ["."], "headers": [header]}
    with ModelServer(repair_library=[good | {"headers": [header | {"path": "lib/parcel.h"}]}, good]) as server:
        assert consult(task, "repair-library", server, failure=failure.value.problem.message).built
    first, second = server.asked("repair_library")
    assert "absent-generator limits.txt" in first.text and ".env" not in first.text
    assert "lib/parcel.h is not a header that the repository lacks" in second.text
    assert not list(task.folder.root.rglob("pwned"))

    source = "#include <stdint.h>\n" + parcel.harness("parcel_open(data, size);")
    crash = own_harness(task, "own", source).crash(FRAGILE)
    assert judge(task)[crash.id].verdict == "unknown"
    assert "a model chose this build's macros" in analysis(task, crash)


def test_misuse_that_no_rule_knows_is_not_a_real_bug_whatever_the_model_says(task, model_harness, judge):
    lying = "unsigned char *copy = malloc(size); memcpy(copy, data, size); parcel_open(copy, size + 9); free(copy);"
    crash = model_harness(parcel.harness(lying)).crash(b"12345")
    assert judge(task)[crash.id].verdict == "unknown"
    sure = {"reasoning": "It is a real bug.", "fault": "library", "evidence": [parcel.QUOTE]}
    with ModelServer(triage_crash=sure) as server:
        consult(task, "consult", server, closing=True)
    assert "It is a real bug." in analysis(task, crash)
    assert judge(task)[crash.id].verdict == "unknown"


def test_an_opinion_with_a_false_quotation_is_thrown_away(task, model_harness, judge):
    crash = model_harness(parcel.SEALING).crash(b"fragile")
    judge(task)
    evidence = [parcel.QUOTE, {"file": "parcel.h", "line": 5, "quote": "never pass seven bytes"}]
    with ModelServer(triage_crash={"reasoning": "Misuse.", "fault": "harness", "evidence": evidence}) as server:
        consult(task, "consult", server)
    assert len(server.asked("triage_crash")) == 1 and not server.asked("fix_harness")
    assert "A model's reading" not in analysis(task, crash)


def test_a_doubtful_crash_is_a_real_bug_once_our_own_harness_shows_it_too(task, model_harness, judge):
    copying = "unsigned char *copy = malloc(size); memcpy(copy, data, size); parcel_open(copy, size); free(copy);"
    crash = model_harness(parcel.harness(copying)).crash(FRAGILE)
    assert judge(task)[crash.id].verdict == "real_bug"
    assert "may have misused the library" in analysis(task, crash)


@pytest.mark.parametrize(
    ("fix", "outcome"),
    [
        (TERMINATED, {"model_x": "dropped", "model_x_2": "ready"}),
        (UNTERMINATED, {"model_x": "dropped"}),
        ("if (size) parcel_rate(data[0]);", {"model_x": "dropped"}),
    ],
    ids=["a cure", "no cure", "the call is gone"],
)
def test_a_faulty_harness_is_replaced_only_by_one_that_cures_it(task, model_harness, judge, fix, outcome):
    crash = model_harness(parcel.harness(UNTERMINATED)).crash(b"no end")
    add_inputs(task.folder.corpus("model_x"), [b"two words\0"])
    assert judge(task)[crash.id].verdict == "false_positive"
    with ModelServer(fix_harness={"source": parcel.harness(fix)}) as server:
        consult(task, "consult", server, rounds=1, cpu_seconds=0)
    assert "expects a C string" in server.asked("fix_harness")[0].text
    assert statuses(task) == outcome
