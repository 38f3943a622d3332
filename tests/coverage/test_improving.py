import subprocess
import sys

import pytest

from stage_runner.contracts.api import Api, CType, Function
from stage_runner.contracts.coverage import CoverageHistory, Frontier, Improvement, Ratio, RoundReview
from stage_runner.contracts.library import CompileUnit
from stage_runner.contracts.plan import Target, Targets
from stage_runner.coverage.constants import UnitConstants
from stage_runner.coverage.deciding import decide
from stage_runner.documents import load, save
from stage_runner.seeds.corpus import input_name
from stage_runner.seeds.dictionaries import read_dictionary
from tests.support.harnesses import put_harness

STUCK = [b"w", b"HEAD", b"HEADp and more", b"some longer plain text"]


@pytest.fixture
def stuck_task(built_task):
    task = built_task("ledger")
    put_harness(task.folder, inputs=STUCK)
    result = CType(kind="int", spelling="int")
    names = ["ledger_parse", "ledger_audit"]
    functions = [Function(name=name, symbol=name, header="ledger.h", result=result, params=[]) for name in names]
    save(task.folder.analysis_context, Api(functions=functions))
    audit = Target(function="ledger_audit", symbol="ledger_audit", left_out="it takes no input")
    save(task.folder.targets, Targets(targets=[audit]))
    return task


def test_the_frontier_puts_the_branch_with_most_code_behind_it_first(stuck_task):
    assert stuck_task.run("per-input-replay").inputs == len(STUCK)

    frontier = load(stuck_task.folder.frontier, Frontier)
    top = frontier.blocked[0]
    assert (top.file, top.function, top.condition, top.missing) == ("ledger.c", "ledger_parse", "case TAG_LOAN", True)
    assert "case TAG_LOAN" in (stuck_task.folder.source / top.file).read_text().splitlines()[top.line - 1]
    assert top.behind == 1 + 10
    assert [near.name for near in top.nearest] == [input_name(data) for data in STUCK[1:]]
    assert [branch.condition for branch in frontier.blocked if branch.is_defensive] == ["data == NULL"]
    assert 'STARTS("boom")' in {branch.macro for branch in frontier.blocked}
    assert [(one.name, one.reason) for one in frontier.unreached] == [("ledger_audit", "it takes no input")]
    assert frontier.wanted_calls["ledger_parse"] > frontier.wanted_calls["ledger_audit"] > 0

    printed = subprocess.check_output([sys.executable, "-m", "stage_runner.coverage", stuck_task.folder.root])
    assert b"never true: case TAG_LOAN" in printed


def test_improving_opens_each_kind_of_gate_and_keeps_only_what_adds_coverage(stuck_task):
    first = stuck_task.run("coverage-analysis", round=1, budget_left=True)
    assert first.decision == "improve"
    stuck_task.run("per-input-replay")

    improved = stuck_task.run("improve-harness", cpu_seconds=30)

    corpus = [path.read_bytes() for path in stuck_task.folder.corpus("parse").iterdir()]
    assert set(STUCK) < set(corpus)
    for wanted in (b"LOAN", b"HEADr", b"closing", b"\xff\xfe", b"boom"):
        assert any(data.startswith(wanted) for data in corpus), wanted
    assert any(data.endswith(b"w" * 8) for data in corpus), "the writer's checksummed output"
    assert len(corpus) - len(STUCK) <= improved.branches_gained + 2 < improved.executions / 4
    assert improved.fuzz_cpu_seconds > 0
    second = stuck_task.run("coverage-analysis", round=2, budget_left=True)
    assert second.coverage.branches.covered == first.coverage.branches.covered + improved.branches_gained

    # No input can both start with this word and finish, so it never pays.
    assert b"spin" in read_dictionary(stuck_task.folder.dictionary("parse"))
    stuck_task.run("per-input-replay")
    stuck_task.run("improve-harness", cpu_seconds=30)
    assert b"spin" not in read_dictionary(stuck_task.folder.dictionary("parse"))


SHELF = {
    "shelf.h": """#include <stddef.h>
typedef struct shelf shelf;
shelf *shelf_parse(const char *data, size_t size);
void shelf_set_lock(shelf *self, int code);
int shelf_find(const shelf *self, const char *key);
void shelf_free(shelf *self);
""",
    "shelf.c": """#include "shelf.h"
#include <stdlib.h>
#define MASTER_CODE 48611
struct shelf { int lock_code; size_t books; };
shelf *shelf_parse(const char *data, size_t size) {
    shelf *self = calloc(1, sizeof *self);
    while (size--) if (data[size] == ';') self->books++;
    return self;
}
void shelf_set_lock(shelf *self, int code) { self->lock_code = code; }
static int unlocked(void) { return 1; }
static int ninth_letter(void) { return 2; }
int shelf_find(const shelf *self, const char *key) {
    unsigned sum = 0;
    if (self->lock_code == MASTER_CODE) return unlocked();
    while (*key) sum += *key++ == 'i' ? 1 : 0;
    return sum == 9 ? ninth_letter() : 0;
}
void shelf_free(shelf *self) { free(self); }
""",
    "tests/check.c": '#define FINDS(key) shelf_find(0, key)\nvoid check(void) { FINDS("iiiiiiiii"); }',
}


def test_improving_a_call_sequence_sets_the_state_and_quotes_the_text_that_a_branch_needs(built_task):
    task = built_task(SHELF, "plan", "probe", "plan", "synthesize", "build")

    def unentered():
        task.run("per-input-replay")
        return {one.name for one in load(task.folder.frontier, Frontier).functions if not one.entered}

    assert "unlocked" in unentered()
    task.run("improve-harness", cpu_seconds=30)
    assert not unentered()


def test_constants_are_resolved_through_macros_enums_and_named_strings(tmp_path):
    (tmp_path / "unit.c").write_text(
        "#define LT 0x3C\n#define PAIR(a, b) ((unsigned)(a) << 8 | (b))\n"
        "enum kind { FIRST = 'a', SECOND, THIRD = SECOND + 10 };\n"
        "static const char keyword[] = {LT, 'x', '\\0'};\n"
    )
    conditions = [
        b"case THIRD",
        b"p[12] == LT",
        b"(p->tag) != PAIR('a', 2)",
        b"open( /* cut",
        b'!strcmp(s, "a,\\n") || same(s, keyword)',
        b"c == ','",
    ]
    unit = CompileUnit(source="unit.c", language="c", flags=[], object="")

    found = UnitConstants(tmp_path, unit, dict(enumerate(conditions)))

    assert [found.of(key) for key in range(6)] == [[108], [0x3C], [0x6102], [], [b"a,\n", b"<x"], [44]]


def decisions_for(coverage_by_round, improvement_gains=0):
    history = CoverageHistory()
    for number, covered in enumerate(coverage_by_round):
        decision = decide(history, Ratio(covered=covered, total=5000), budget_left=True)
        history.rounds.append(RoundReview(round=number, branches=covered, decision=decision))
        if decision == "improve":
            after = covered + improvement_gains
            history.improvements.append(
                Improvement(attempt=number, branches_before=covered, branches_after=after, candidates=1)
            )
    return [review.decision for review in history.rounds]


def test_a_plateau_leads_to_improving_then_planning_then_stopping():
    assert decisions_for([1000, 1000, 1001, 1001]) == ["improve", "plan", "stop", "stop"]


def test_fuzzing_that_still_gains_runs_on():
    assert decisions_for([1000, 1020, 1040, 1040]) == ["improve", "run", "run", "improve"]


def test_improving_goes_on_while_it_pays():
    assert decisions_for([1000, 1030, 1060], improvement_gains=20) == ["improve"] * 3


def test_nothing_is_improved_without_budget_or_with_everything_covered():
    assert decide(CoverageHistory(), Ratio(covered=1, total=2), budget_left=False) == "stop"
    assert decide(CoverageHistory(), Ratio(covered=2, total=2), budget_left=True) == "stop"
