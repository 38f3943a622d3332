"""Which pipelines are planned where the call graph misleads."""

from stage_runner.contracts.plan import ExecutionPlan
from stage_runner.synthesis.candidates import find_candidates
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.planning import plan_harnesses

FED = ("parse", "parse_v2", "exec", "load", "scan")
OTHERS = [f"int db_{name}(db *self)" for name in ("eval", "tidy", "sync", "lock", "wake", "spin", "hold", "drain")]


def planned(prepared_task, declarations, user=""):
    """The default calls of each pipeline, in a library where every function reaches all the work through a table."""
    header = "#include <stddef.h>\ntypedef struct db db;\ndb *db_create(void);\nvoid db_destroy(db *self);\n"
    work = "".join(f"  if (n % {prime}) n = n * {prime} + rand();\n" for prime in range(2, 500))
    code = f'#include <stdlib.h>\n#include "db.h"\nstatic int work(unsigned n) {{\n{work}  return n;\n}}\n'
    code += "static int (*volatile table)(unsigned) = work;\nvoid db_destroy(db *self) { free(self); }\n"
    code += "db *db_create(void) { return malloc(table(1) & 7); }\n"
    source = {
        "db.h": header + "".join(f"{each};\n" for each in declarations),
        "db.c": code + "".join(f"{each} {{ return table({at}); }}\n" for at, each in enumerate(declarations)),
        "tests/use.c": f"void use(db *d, char *s) {{ {user} }}\n",
    }
    knowledge = Knowledge.of(prepared_task(source, "analysis").folder)
    plan = plan_harnesses(knowledge, find_candidates(knowledge), ExecutionPlan())
    return [[each.call for each in harness.calls if each.default] for harness in plan.harnesses]


def test_where_every_entry_seems_to_reach_everything_those_that_the_repository_calls_most_are_fuzzed(prepared_task):
    declarations = [f"int db_{name}(db *self, const char *data, size_t size)" for name in FED] + OTHERS
    user = "db_exec(d, s, 1);" * 9 + "db_parse(d, s, 1); db_parse_v2(d, s, 1);" * 4 + "db_scan(d, s, 1);"
    assert [calls[1] for calls in planned(prepared_task, declarations, user)] == ["db_exec", "db_parse", "db_scan"]


def test_an_expression_that_is_only_set_is_then_evaluated(prepared_task):
    declarations = ["int db_set_expression(db *self, const char *text)", *OTHERS[:2]]
    assert planned(prepared_task, declarations) == [["db_create", "db_set_expression", "db_eval"]]
