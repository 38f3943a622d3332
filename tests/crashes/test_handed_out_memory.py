"""A library that hands out memory in ways which its declarations do not show."""

import pytest

from stage_runner.contracts.ownership import Ownership
from stage_runner.documents import load, save
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.priors import expected_effects
from tests.crashes.test_generated import STAGES, program
from tests.support.stages import FIRST_ROUND

NOTE = {
    "note.h": """#include <stddef.h>
typedef struct note note;
note *note_parse(const char *data, size_t size);
void note_destroy(note *self);
char *note_print(const note *self);
void *note_malloc(size_t size);
void note_free(void *memory);
""",
    "note.c": """#include <stdlib.h>
#include <string.h>
#include "note.h"
struct note { int is_empty; };
note *note_parse(const char *data, size_t size) {
  note *self = calloc(1, sizeof *self);
  if (size < 2 || data[0] == ' ') self->is_empty = 1;
  return self;
}
void note_destroy(note *self) { free(self); }
char *note_print(const note *self) { return strdup(self->is_empty ? "" : "note"); }
/* A debugging allocator, which the rest of the library does not use. */
void *note_malloc(size_t size) { return (long *)calloc(1, size + sizeof(long)) + 1; }
void note_free(void *memory) {
  long *header = (long *)memory - 1;
  if (*header == 0) free(header);
}
""",
}
SCRIPT = {
    "script.h": """#include <stddef.h>
typedef struct script script;
typedef struct dialect dialect;
script *script_create(void);
void script_destroy(script *self);
int script_parse(script *self, const char *data, size_t size, char **message);
dialect *dialect_find(const char *name);
int dialect_width(const dialect *self);
""",
    "script.c": """#include <stdlib.h>
#include <string.h>
#include "script.h"
struct script { int lines; };
struct dialect { int width; };
static void *volatile dropped;
script *script_create(void) { return calloc(1, sizeof(script)); }
void script_destroy(script *self) { free(self); }
int script_parse(script *self, const char *data, size_t size, char **message) {
  if (size == 4 && !memcmp(data, "bad!", 4)) *message = strdup("bad");
  if (size == 5 && !memcmp(data, "lost!", 5)) dropped = malloc(40), dropped = NULL;
  return self->lines += size > 0;
}
dialect *dialect_find(const char *name) {
  static dialect plain;
  return strcmp(name, "rare!") ? &plain : calloc(1, sizeof(dialect));
}
int dialect_width(const dialect *self) { return self->width; }
""",
}


def test_a_deallocator_that_belongs_to_another_allocator_is_the_harnesss_mistake(built_task, built_harness, judge):
    task = built_task(NOTE, *FIRST_ROUND)
    harness = built_harness(task, "note_parse")
    crash = harness.crash(b"text")
    assert [finding.verdict for finding in judge(task).values()] == ["false_positive"]

    assert task.run("fix-harness", crashes=[crash.id]).changed == ["note_parse"]
    task.run("build")
    assert "note_print(" in (task.folder.harnesses / "note_parse.c").read_text()
    assert "ERROR" not in harness.report(b"text")


@pytest.mark.parametrize(("data", "verdict"), [(b"bad!", "false_positive"), (b"lost!", "real_bug")])
def test_a_leak_is_judged_by_what_the_harness_did_and_not_by_what_was_learned_since(
    built_task, built_harness, judge, data, verdict
):
    task = built_task(SCRIPT, *FIRST_ROUND)
    catalog = Knowledge.of(task.folder).catalog
    effects = expected_effects(catalog.calls["script_parse"], catalog)
    assert not effects.made[3].owned
    effects.made[3].owned = True
    save(task.folder.ownership, Ownership(effects={"script_parse": effects}))
    built_harness(task, "script_parse").crash(data)
    assert [finding.verdict for finding in judge(task).values()] == [verdict]


def test_a_result_that_is_only_sometimes_allocated_is_no_leak_of_the_librarys(built_task, built_harness, judge):
    task = built_task(SCRIPT, *STAGES)
    assert not load(task.folder.ownership, Ownership).effects["dialect_find"].made[-1].owned
    built_harness(task, "api_sequence").crash(program(task, b"rare!", ("dialect_find", b"rare!")))
    assert [finding.verdict for finding in judge(task).values()] == ["false_positive"]
