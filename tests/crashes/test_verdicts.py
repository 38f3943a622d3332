"""The crash stages on harnesses that a repository ships, which record no calls."""

import json
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from stage_runner.contracts.crashes import Reproduction, Triage
from stage_runner.crashes.findings import publish_findings
from stage_runner.crashes.hangs import patience
from stage_runner.crashes.intake import record_crash
from stage_runner.crashes.store import CrashFolder
from stage_runner.documents import load

PADDING = b"U\x01\x01" * 40


def harness(header, body):
    return f"""#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include "{header}"
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {{
  {body}
  return 0;
}}
"""


DECODE = harness("records.h", "records_free(records_decode(data, size));")
PARSE = harness("outline.h", "outline_free(outline_parse((const char *)data, size));")


def test_each_kind_of_library_bug_is_one_real_bug_with_a_reproducer(built_task, own_harness, judge):
    task = built_task("planted/records")
    decode = own_harness(task, "decode", DECODE)
    expected = {
        b"T\x0d" + b"x" * 13: ("set_title", "heap-buffer-overflow", 122, "high"),
        b"S\x01x": ("timestamp", "heap-buffer-overflow", 125, "medium"),
        b"A\x05\xff\xff\xff\x7f\x08": ("area", "signed-integer-overflow", 190, "low"),
        b"A\x05\x01\x00\x00\x00\x01": ("area", "integer-divide-by-zero", 369, "medium"),
        b"P\x01\x01": ("colour", "null-dereference", 476, "medium"),
        b"V\x02\x00\x00": ("version", "assertion-failure", 617, "low"),
        b"B\x04\x00\x00\x00\x40": ("reserve_table", "out-of-memory", 789, "low"),
    }
    for data in expected:
        decode.crash(PADDING + data)
    findings = judge(task).values()
    assert sorted((each.function, each.crash_type, each.cwe, each.severity) for each in findings) == sorted(
        expected.values()
    )
    for finding in findings:
        reproduction = load(CrashFolder.of(task.folder, finding.id).reproduction, Reproduction)
        assert finding.verdict == "real_bug"
        assert reproduction.reproduced == reproduction.replays >= 2
        assert reproduction.reproducer


def test_leaks_recursion_and_double_frees_are_real_bugs(built_task, own_harness, judge):
    task = built_task("planted/outline")
    parse = own_harness(task, "parse", PARSE)
    for data in (b"(a #1x)", b"'" * 2000, b"(a !0)"):
        parse.crash(data)
    findings = judge(task).values()
    assert {(each.verdict, each.cwe) for each in findings} == {("real_bug", cwe) for cwe in (401, 674, 415)}
    assert all(load(CrashFolder.of(task.folder, each.id).reproduction, Reproduction).reproducer for each in findings)


def test_a_report_holds_what_a_maintainer_needs_and_its_commands_crash(built_task, own_harness, judge, tmp_path):
    task = built_task("planted/records")
    # The tail is a second bug, which a careless minimiser would drift to.
    original = PADDING + b"T\x20" + b"U\x01\x09" * 10 + b"xx"
    crash = CrashFolder.of(task.folder, own_harness(task, "decode", DECODE).crash(original).id)
    judge(task)
    assert crash.input.read_bytes() == original
    assert crash.minimised.read_bytes().startswith(b"T\x20") and len(crash.minimised.read_bytes()) == 34
    report = (crash.root / "crash_info.md").read_text()
    assert report.startswith("# Out-of-bounds heap write in set_title\n")
    for part in ("records.c:28", "CWE-122", "5 of 5", ">   28 |", "int main(", "**Severity:** high. It corrupts"):
        assert part in report

    checkout = shutil.copytree(task.folder.source, tmp_path / "checkout")
    shutil.copy(crash.root / "reproducer.c", checkout)
    shutil.copytree(crash.harness_files, checkout / "harness")
    commands = report.split("```sh\n")[1].split("```")[0]
    ran = subprocess.run(["sh", "-ec", commands], cwd=checkout, capture_output=True, text=True)
    assert "heap-buffer-overflow" in ran.stderr and "in set_title" in ran.stderr

    (result,) = json.loads(task.folder.sarif.read_text())["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["region"]["startLine"] == 28
    assert list(result["partialFingerprints"].values()) == [crash.id]


@pytest.mark.parametrize(
    ("library", "body", "data", "reason"),
    [
        ("records", "records_count(records_decode(data, size));", b"?\0", "own argument `set`"),
        ("records", "records *set = records_decode(data, size);\n if (set) records_count(set);", b"", "never passes"),
        ("records", "records_free(records_decode(data, size + 1));", b"U", "as the length"),
        ("records", "records_sum_fast(data, size);", b"x\x09", "not protected against malformed input"),
        ("records", "volatile uint8_t last = data[size];", b"x", "the harness's own code"),
        (
            "records",
            "records *set = records_decode(data, size);\n free(records_title(set));\n records_free(set);",
            b"",
            "itself freed",
        ),
        (
            "outline",
            'outline *a = outline_new_word("a");\n outline_append(outline_new_word("b"), a);\n outline_length(a);',
            b"",
            "passed `list`",
        ),
        ("outline", "outline_free(outline_new_word((const char *)data));", b"abc", "expects a C string"),
        ("framer", "framer_topic(framer_create());", b"", "precondition on `self`"),
    ],
)
def test_misuse_is_a_false_positive_with_its_evidence(built_task, own_harness, judge, library, body, data, reason):
    task = built_task(f"planted/{library}")
    own_harness(task, "careless", harness(f"{library}.h", body)).crash(data)
    (finding,) = judge(task).values()
    assert finding.verdict == "false_positive"
    assert reason in CrashFolder.of(task.folder, finding.id).record().reason


def test_a_signature_judged_false_is_judged_again_from_another_harness(built_task, own_harness, judge):
    task = built_task("planted/outline")
    careless = harness("outline.h", "outline_free(outline_parse((const char *)data, size + 1));")
    false = own_harness(task, "careless", careless).crash(b'"\\')
    assert judge(task)[false.id].verdict == "false_positive"
    assert own_harness(task, "parse", PARSE).crash(b'"\\') == false
    assert judge(task)[false.id].verdict == "real_bug"
    assert not own_harness(task, "third", "/* Another. */\n" + PARSE).crash(b'"\\').new


SLOW = {
    "spin.h": "#include <stddef.h>\n#include <stdint.h>\nint spin(const uint8_t *data, size_t size);\n",
    "spin.c": """#include "spin.h"
static volatile int sink;
static void left(void) { for (int i = 0; i < 5000; i++) sink = i; }
static void right(void) { for (int i = 0; i < 5000; i++) sink = -i; }
int spin(const uint8_t *data, size_t size) {
  while (size && data[0] == 'x') {
    left();
    right();
  }
  return 0;
}
""",
}


def test_a_hang_is_named_for_the_loop_that_never_ends_and_a_busy_machine_is_no_bug(built_task, own_harness, judge):
    task = built_task(SLOW)
    spin = own_harness(task, "spin", harness("spin.h", "spin(data, size);"))
    report = spin.report(b"xyz", timeout=1)
    record_crash(task.folder, "spin", spin.binary, b"xyz", report)
    (finding,) = judge(task).values()
    assert (finding.verdict, finding.crash_type, finding.function) == ("real_bug", "timeout", "spin")

    starved = built_task(SLOW)
    spin = own_harness(starved, "spin", harness("spin.h", "spin(data, size);"))
    record_crash(starved.folder, "spin", spin.binary, b"quick", report)
    assert [finding.verdict for finding in judge(starved).values()] == ["false_positive"]


@pytest.mark.parametrize(("passed_bytes", "side"), [(3, "library"), (100_000, "neither")])
def test_a_short_input_that_the_harness_stretches_proves_no_endless_loop(passed_bytes, side):
    never_ends = SimpleNamespace(run=lambda data, cpu_limit: None, resembles=lambda replay: True)
    assert patience(never_ends, b"xyz", b"xyz", passed_bytes).points_to == side


def test_crashes_that_do_not_reproduce_or_parse_stay_visible_as_unknown(built_task, own_harness, judge):
    task = built_task("planted/records")
    decode = own_harness(task, "decode", DECODE)
    flaky = record_crash(task.folder, "decode", decode.binary, b"", decode.report(b"S\x01x"))
    garbled = record_crash(task.folder, "decode", decode.binary, b"", "the last words")
    unjudged = publish_findings(task.context("report"))
    assert [finding.verdict for finding in unjudged] == ["unknown", "unknown"]

    assert [finding.verdict for finding in judge(task).values()] == ["unknown", "unknown"]
    crash = CrashFolder.of(task.folder, flaky.id)
    assert load(crash.triage, Triage).label == "inconclusive"
    assert "0 of 5" in (report := (crash.root / "crash_info.md").read_text()) and "timestamp  records.c" in report
    assert "the last words" in (task.folder.crashes / garbled.id / "crash_info.md").read_text()


def test_repro_tells_fixed_from_still_crashing_from_another_crash(built_task, new_task, own_harness, judge):
    task = built_task("planted/records")
    own_harness(task, "decode", DECODE).crash(b"P\x01\x01")
    (crash,) = judge(task)
    files = {path.name: path.read_text() for path in task.folder.source.iterdir()}
    guard = "if (SOUND && !set->palette) return -1;"
    patches = {"/* Moved. */\n\n": "still_crashes", "if (!set->palette) return -1;": "fixed"}
    for patch, outcome in (patches | {"if (!set->palette) abort();": "crashes_differently"}).items():
        later = new_task(files | {"records.c": files["records.c"].replace(guard, patch)})
        shutil.copytree(task.folder.crashes, later.folder.earlier / "crashes")
        later.run("analysis")
        assert later.run("repro", finding=crash).outcome == outcome
        if outcome != "crashes_differently":  # a fuzz task replays what it does not find again
            summary = later.run("report", measure_coverage=False)
            listed = (summary.fixed, [finding.id for finding in summary.findings])
            assert listed == (([crash], []) if outcome == "fixed" else ([], [crash]))


BUGS_AT_TWO_LINES = {
    "pair.h": "#include <stddef.h>\nint pair(const char *text, size_t size);\n",
    "pair.c": """#include "pair.h"
static int weigh(const char *name, int closely) {
  if (closely) return name[1] * 7;
  return name[0] + 2;
}
int pair(const char *text, size_t size) {
  if (size == 0) return 0;
  const char *volatile name = size > 4 ? text : NULL;
  if (text[0] == '?') return weigh(name, size > 1);
  int first = text[1] * 3;
  int second = text[2] / 5;
  return first + second;
}
""",
}


@pytest.mark.parametrize("inputs", [(b"a", b"ab"), (b"?", b"??")])
def test_one_missing_check_that_faults_on_two_lines_is_one_finding(built_task, own_harness, judge, inputs):
    task = built_task(BUGS_AT_TWO_LINES)
    pair = own_harness(task, "pair", harness("pair.h", "pair((const char *)data, size);"))
    assert len({pair.crash(data).id for data in inputs}) == 2
    assert [finding.verdict for finding in judge(task).values()] == ["real_bug"]


def test_a_lost_report_is_made_good_by_replaying_the_input(built_task, own_harness, judge):
    task = built_task("planted/records")
    record_crash(task.folder, "decode", own_harness(task, "decode", DECODE).binary, b"S\x01x", "")
    assert [(each.verdict, each.function) for each in judge(task).values()] == [("real_bug", "timestamp")]


UNCHECKED = {
    "skip.h": "int skip_v1(const char *text);\n",
    "skip.c": """#include "skip.h"
int skip_unchecked(const char *text) { return text[0] ? text[(int)text[0]] : 0; }
int skip_v1(const char *text) { return skip_unchecked(text); }
""",
}


def test_a_function_that_only_forwards_to_unchecked_code_has_no_bug(built_task, own_harness, judge):
    task = built_task(UNCHECKED)
    own_harness(task, "skip", harness("skip.h", "skip_v1((const char *)data);")).crash(b"\x09ab")
    (finding,) = judge(task).values()
    assert finding.verdict == "false_positive"
    assert "checks nothing" in CrashFolder.of(task.folder, finding.id).record().reason
