import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.llvm_reference import Reference, sides_by_replay
from stage_runner.contracts.coverage import CoverageSummary, Frontier, Ratio
from stage_runner.coverage import mapping, measurement
from stage_runner.coverage.measurement import Measurement
from stage_runner.coverage.replaying import Status, replay
from stage_runner.coverage.report import write_coverage_reports
from stage_runner.documents import load
from stage_runner.seeds.corpus import add_inputs, input_name
from tests.support.harnesses import LEDGER_HARNESS, put_harness

LEDGERS = [b"", b"x", b"HEAD", b"HEADr", b"LOAN\x02\x04\x08", b"closing time", b"\xff\xfea\0b\0", b"plain text here"]

SHAPES = {
    "shapes.hpp": """#include <cstddef>
template <typename T> T clamp(T value) { return value < T(10) ? T(10) : value > T(100) ? T(100) : value; }
struct Shape {
  explicit Shape(int sides);
  int sides;
  bool is_round() const { return sides == 0 || sides > 200; }
  bool is_never_asked() const { return sides == 3 || sides == 4; }
};
int measure(const unsigned char *data, std::size_t size);
""",
    "shapes.cpp": """#include "shapes.hpp"
static int at_start = clamp(5);
Shape::Shape(int n) : sides(n) { if (n == 1) throw n; }
int measure(const unsigned char *data, std::size_t size) {
  auto first = [&] { return size ? data[0] : at_start; };
  try { return clamp(Shape(first()).sides) + int(clamp(double(size))); } catch (int) { return size > 1 ? -1 : -2; }
}
""",
}
SHAPES_HARNESS = """#include "shapes.hpp"
extern "C" int LLVMFuzzerTestOneInput(const unsigned char *data, std::size_t size) {
  if (measure(data, size) > 0 && size > 1) clamp<char>(Shape(data[1]).is_round());
  return 0;
}
"""


def stored_sides(measured, harness="parse"):
    return {
        name: np.unpackbits(row, count=measured.index.sides).astype(bool)
        for batch in measured.subjects[harness].store.batches()
        for name, row in zip(batch.names, batch.sides, strict=True)
    }


@pytest.mark.parametrize(
    ("source", "code", "language", "inputs"),
    [
        ("ledger", LEDGER_HARNESS, "c", LEDGERS),
        (SHAPES, SHAPES_HARNESS, "c++", [b"", b"\1", b"\1\0", b"2\0", b"\xf0\xf0"]),
    ],
    ids=["c", "c++"],
)
def test_replay_agrees_with_llvm_cov_for_each_input_and_in_total(built_task, source, code, language, inputs):
    task = built_task(source)
    reference = Reference(task.folder, task.build, put_harness(task.folder, code, inputs, language=language))
    corpus = task.folder.corpus("parse")

    measured = Measurement(task.folder)
    stored = stored_sides(measured)
    assert len({sides.tobytes() for sides in stored.values()}) == len(inputs)
    for name, sides in stored.items():
        assert sides_by_replay(measured.index, sides) == reference.sides_taken(reference.export(corpus / name))

    expected = reference.export(*corpus.iterdir())["totals"]
    reported = write_coverage_reports(Measurement.for_stage(task.context()))
    for kind in ("branches", "functions", "lines"):
        assert getattr(reported, kind).model_dump() == {
            "covered": expected[kind]["covered"],
            "total": expected[kind]["count"],
        }
    assert (measured.totals().branches, measured.totals().functions) == (reported.branches, reported.functions)


def test_an_input_that_crashes_hangs_or_exits_is_unknown_and_costs_the_others_nothing(built_task):
    task = built_task("ledger")
    put_harness(task.folder, inputs=[b"HEAD", b"boom", b"quit"])
    measured = Measurement(task.folder)
    inputs = [b"HEAD", b"boom", b"HEAD", b"spin", b"quit", b"HEAD"]

    runs = replay(measured.subjects["parse"].binary, measured.index, inputs, 300, hang_milliseconds=100).executions

    finished, crashed, hung = Status
    assert [run.status for run in runs] == [finished, crashed, finished, hung, crashed, finished]
    assert runs[0].counters.tolist() == runs[2].counters.tolist() == runs[5].counters.tolist() != []
    write_coverage_reports(Measurement.for_stage(task.context()))
    summary = load(task.folder.coverage / "summary.json", CoverageSummary)
    assert (summary.inputs, summary.unknown_inputs) == (3, 2)


def test_a_corpus_that_mostly_crashes_is_replayed_whole_only_for_the_report(built_task, monkeypatch):
    monkeypatch.setattr(measurement, "BATCH", 5)
    monkeypatch.setattr(measurement, "MANY_CRASHES", 3)
    task = built_task("ledger")
    put_harness(task.folder, inputs=[b"boom%d" % number for number in range(12)])
    waiting = [Measurement(task.folder, is_final=each).subjects["parse"].waiting for each in (False, False, True)]
    assert waiting == [7, 7, 0]


def test_only_new_inputs_are_replayed_until_the_harness_changes(built_task, monkeypatch):
    task = built_task("ledger")
    put_harness(task.folder, inputs=[b"HEAD"])
    first = Measurement(task.folder).totals().branches
    replayed = []
    monkeypatch.setattr(measurement, "replay", lambda *given: replayed.extend(given[2]) or replay(*given))

    add_inputs(task.folder.corpus("parse"), [b"LOAN"])
    (task.folder.corpus("parse") / input_name(b"HEAD")).rename(task.folder.root / "set-aside")
    second = Measurement(task.folder).totals().branches
    assert replayed == [b"LOAN"]
    assert second.covered > first.covered
    assert second.total == first.total

    put_harness(task.folder, LEDGER_HARNESS.replace("ledger_parse(data, size)", "ledger_audit(size)"))
    assert Measurement(task.folder).totals().branches.covered < first.covered
    assert replayed == [b"LOAN", b"LOAN"]


def test_reports_hold_the_whole_library_and_no_harness(built_task):
    task = built_task("ledger")
    put_harness(task.folder, inputs=[b"HEAD"])
    put_harness(task.folder, "not C", [b"HEAD"], name="broken")

    write_coverage_reports(Measurement.for_stage(task.context()))

    summary = load(task.folder.coverage / "summary.json", CoverageSummary)
    assert summary.unmeasured_harnesses == ["broken"]
    assert [file.file for file in summary.files] == ["ledger.c", "ledger.h"]
    text = ["", *(task.folder.root / summary.files[0].source).read_text().splitlines()]
    assert any("ledger_audit" in text[line] for line in summary.files[0].missed_lines)
    assert any("size < 4" in text[line] for line in summary.files[0].partial_lines)
    lcov = (task.folder.coverage / "lcov.info").read_text().splitlines()
    assert [line for line in lcov if line.startswith("SF:")] == ["SF:ledger.c", "SF:ledger.h"]
    page = (task.folder.coverage / "html" / "index.html").read_text()
    assert "ledger.c" in page
    assert "parse.c" not in page


def test_accents_spaces_latin_1_and_crlf_change_nothing(built_task):
    code = "/* café */\r\nstatic int odd(int n) {\r\n  return n > 'é' ? 1 : 0;\r\n}\r\n"
    code += "int ledger_parse(const unsigned char *d, unsigned long n) { return odd(n); }\r\n"
    header = "int ledger_parse(const unsigned char *d, unsigned long n);\n"
    task = built_task({"mes sources/été.c": code.encode("latin-1"), "mes sources/ledger.h": header})
    entry = "int LLVMFuzzerTestOneInput(const unsigned char *d, unsigned long n) { return ledger_parse(d, n); }"
    put_harness(task.folder, header + entry, [b"x"])

    assert write_coverage_reports(Measurement.for_stage(task.context())).branches == Ratio(covered=1, total=2)

    [branch] = load(task.folder.frontier, Frontier).blocked
    assert (branch.file, branch.line, branch.condition) == ("mes sources/été.c", 3, "n > '\ufffd'")
    assert task.run("improve-harness").next == "run"


def test_a_task_without_harnesses_reports_no_coverage(built_task):
    assert write_coverage_reports(Measurement.for_stage(built_task("ledger").context())).branches.total == 0


@given(st.lists(st.integers(0, 2**64)))
def test_leb128_numbers_read_back(numbers):
    def encoded(number):
        return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + encoded(number >> 7)

    assert mapping._numbers(b"".join(map(encoded, numbers))) == numbers
