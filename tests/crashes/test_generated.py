"""The crash stages on Harrow's own harnesses, whose inputs list their calls."""

import pytest

from stage_runner.contracts.crashes import Reproduction, Triage
from stage_runner.contracts.harnesses import HarnessIndex
from stage_runner.contracts.ownership import ConstraintMemory, Ownership
from stage_runner.crashes.store import CrashFolder
from stage_runner.documents import load, save
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.program import Program, Record, decode, number

STAGES = ("plan", "synthesize", "build", "probe", "plan", "synthesize", "build")
STACK = {
    "stack.h": """#include <stddef.h>
typedef struct stack stack;
stack *stack_create(void);
void stack_destroy(stack *self);
int stack_parse(stack *self, const char *data, size_t size);
/* Returns 0 on error. */
int stack_next(stack *self);
void stack_push(stack *self, const char *name);
void stack_shrink(stack *self);
int stack_weight(const stack *self, int tier);
char *stack_describe(const stack *self);
int stack_open(stack **opened, const char *data, size_t size);
stack *stack_copy(const stack *self);
""",
    "stack.c": """#include <stdlib.h>
#include <string.h>
#include "stack.h"
struct stack { char *top; int *weights; int failed, is_copy; };
int stack_next(stack *self) {
  if (self->failed) abort();
  return !(self->failed = self->top && self->top[0] == '%');
}
stack *stack_create(void) {
  stack *self = calloc(1, sizeof *self);
  self->weights = calloc(200, sizeof(int));
  return self;
}
void stack_destroy(stack *self) {
  free(self->weights);
  free(self->top);
  free(self);
}
int stack_parse(stack *self, const char *data, size_t size) {
  int marks = 0;
  for (size_t i = 0; i < size; i++)
    if (data[i] == '^') marks += data[i + 1];
  return marks;
}
void stack_push(stack *self, const char *name) {
  if (self->top && self->top[0] == name[0]) return;
  free(self->top);
  self->top = strdup(name);
}
int stack_open(stack **opened, const char *data, size_t size) {
  *opened = stack_create();
  return size == 3 && data[0] == '+';
}
stack *stack_copy(const stack *self) {
  stack *copy = stack_create();
  copy->is_copy = self->is_copy + 1;
  return copy;
}
void stack_shrink(stack *self) {
  if (!self->is_copy || !self->top || self->top[0] != '~') return;
  free(self->top);
}
int stack_weight(const stack *self, int tier) { return self->weights[tier == 7 ? 200 : 0]; }
char *stack_describe(const stack *self) { return strdup(self->top ? self->top : "empty"); }
""",
}


@pytest.fixture
def task(built_task):
    return built_task(STACK, *STAGES)


def program(task, payload, *calls):
    known = Knowledge.of(task.folder).catalog.calls
    return Program(payload, tuple(Record(known[name].id, tuple(fields)) for name, *fields in calls)).encode()


@pytest.fixture
def sequence(task, built_harness):
    name = next(each.name for each in load(task.folder.harness_index, HarnessIndex).ready if each.shape == "sequence")
    return built_harness(task, name)


def test_a_parser_bug_found_among_other_calls_gets_a_straight_line_reproducer(task, sequence, judge):
    calls = [("stack_create",), ("stack_push", b"", b"name"), ("stack_weight",), ("stack_parse",), ("stack_describe",)]
    sequence.crash(program(task, b"some text before the mark ^", *calls))
    (finding,) = judge(task).values()
    crash = CrashFolder.of(task.folder, finding.id)
    assert (finding.verdict, finding.function) == ("real_bug", "stack_parse")
    assert decode(crash.minimised.read_bytes()).payload == b"^"
    assert not load(crash.reproduction, Reproduction).reproducer.needs_harness
    source = (crash.root / "reproducer.c").read_text()
    assert "object0 = stack_create();" in source and 'fuzz_heap_copy("^", 1)' in source
    assert "stack_push" not in source


def test_an_object_that_its_own_functions_corrupt_is_a_real_bug_wherever_it_came_from(task, sequence, judge):
    calls = [("stack_create",), ("stack_copy",), ("stack_push", b"", b"~"), ("stack_shrink",), ("stack_describe",)]
    sequence.crash(program(task, b"", *calls))
    assert [finding.verdict for finding in judge(task).values()] == ["real_bug"]


def test_a_bad_argument_becomes_a_constraint_and_the_mistake_does_not_return(task, sequence, judge):
    data = program(task, b"", ("stack_create",), ("stack_weight", b"", number(7)))
    crash = sequence.crash(data).id
    library = (task.folder.root / task.build.tree / "stack.c").read_bytes()
    assert judge(task)[crash].verdict == "false_positive"

    assert sequence.name in task.run("fix-harness", crashes=[crash]).changed
    learned = load(task.folder.constraint_memory, ConstraintMemory).constraints[-1]
    assert (learned.call, learned.argument) == ("stack_weight", "tier")
    task.run("build")
    assert "ERROR" not in sequence.report(data)
    assert (task.folder.root / task.build.tree / "stack.c").read_bytes() == library


def test_a_result_that_the_harness_failed_to_free_is_no_leak_of_the_librarys(task, sequence, judge):
    ownership = load(task.folder.ownership, Ownership)
    for made in ownership.effects["stack_describe"].made.values():
        made.owned = False
    save(task.folder.ownership, ownership)
    task.run("synthesize")
    task.run("build")
    sequence.crash(program(task, b"", ("stack_create",), ("stack_describe",), ("stack_describe",)))
    (finding,) = judge(task).values()
    assert (finding.verdict, finding.crash_type) == ("false_positive", "memory-leak")
    calls = load(CrashFolder.of(task.folder, finding.id).triage, Triage).best.calls
    assert calls == ["object0 = stack_create()", "stack_describe(object0)"]


def test_going_on_after_a_reported_failure_is_misuse_and_only_that_is_given_up(task, sequence, judge):
    def twice_after(word):
        return program(task, b"", ("stack_create",), ("stack_push", b"", word), ("stack_next",), ("stack_next",))

    crash = sequence.crash(twice_after(b"%")).id
    assert judge(task)[crash].verdict == "false_positive"
    task.run("fix-harness", crashes=[crash])
    task.run("build")
    assert "ERROR" not in sequence.report(twice_after(b"%"))
    assert load(task.folder.constraint_memory, ConstraintMemory).constraints[-1].kind == "spends"


def test_an_output_that_the_harness_ignored_is_no_leak_of_the_librarys(task, sequence, judge):
    ownership = load(task.folder.ownership, Ownership)
    ownership.effects["stack_open"].succeeds_when = ["zero"]
    save(task.folder.ownership, ownership)
    task.run("synthesize")
    task.run("build")
    sequence.crash(program(task, b"+++", ("stack_open",)))
    (finding,) = judge(task).values()
    assert (finding.verdict, finding.crash_type) == ("false_positive", "memory-leak")
