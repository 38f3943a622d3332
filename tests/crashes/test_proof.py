"""Crashes that no rule blames on the harness, with and without the evidence that a real bug needs."""

from stage_runner.contracts.crashes import Triage
from stage_runner.contracts.ownership import Ownership
from stage_runner.contracts.plan import ExecutionPlan, PlannedCall, PlannedHarness
from stage_runner.crashes.store import CrashFolder
from stage_runner.documents import load, save
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.priors import expected_effects
from tests.crashes.test_generated import program
from tests.support.stages import FIRST_ROUND

# Every fault needs input that starts with "^^".
KIT = {
    "kit.h": """#include <stddef.h>
#define KIT_OK 0
#define KIT_MORE 2
typedef struct kit kit;
typedef struct { int line; char *details[8]; } kit_report;
typedef struct { int tab; } kit_style;
kit *kit_create(void);
void kit_destroy(kit *self);
int kit_feed(kit *self, const char *data, size_t size);
int kit_usage(const char *spec);
int kit_trim(const char *line);
int kit_scan(const char *data, size_t size, kit_report *report);
int kit_decode_words(const char *data, size_t size, int *words);
int kit_decode_rows(const char *data, size_t size, int width);
void kit_encode(const char *data, size_t size, char *out, size_t *out_size);
int kit_load(const char *data, size_t size, const kit_style *style);
int kit_eval(const char *data, size_t size);
int kit_verify(const char *data, size_t size);
int kit_unpack(const char *data, size_t size);
int kit_parse(const char *data, size_t size, kit_report *report);
int kit_read(const char *data, size_t size);
""",
    "kit.c": """#include <stdlib.h>
#include <string.h>
#include "kit.h"
#define MARKED (size > 2 && data[0] == '^' && data[1] == '^')
struct kit { int state; };
static int *volatile nowhere;
static void *volatile kept;
__attribute__((noinline)) static int after_error(int by) { return by ? 1 << by : 0; }
__attribute__((noinline)) static int after_more(int by) { return by ? 2 << by : 0; }
static void (*volatile give_up)(int) = exit;
kit *kit_create(void) { return calloc(1, sizeof(kit)); }
void kit_destroy(kit *self) { free(self); }
int kit_feed(kit *self, const char *data, size_t size) {
  if (!MARKED) return KIT_OK;
  if (self->state) return self->state == 'e' ? after_error(data[2]) : after_more(data[2]);
  self->state = data[2];
  return data[2] == 'e' ? 7 : KIT_MORE;
}
int kit_usage(const char *spec) { return !strcmp(spec, "^^") ? spec[3] : 0; }
int kit_trim(const char *line) { return !strcmp(line, "^^") ? line[3] : 0; }
int kit_scan(const char *data, size_t size, kit_report *report) {
  for (int i = 0; MARKED && i < 8; i++) report->details[i] = strdup("marked");
  return 0;
}
int kit_decode_words(const char *data, size_t size, int *words) {
  if (MARKED) words[size + 16] = 1;
  return 0;
}
int kit_decode_rows(const char *data, size_t size, int width) { return MARKED ? data[width < 8 ? 0 : size] : 0; }
void kit_encode(const char *data, size_t size, char *out, size_t *out_size) {
  if (MARKED) out[0] = out[72000] = data[2];
  *out_size = 0;
}
int kit_load(const char *data, size_t size, const kit_style *style) { return MARKED && !style->tab ? *nowhere : 0; }
int kit_parse(const char *data, size_t size, kit_report *report) { return MARKED ? *report->details[0] : -1; }
/* For speed, `data` is padded to a whole word. */
int kit_unpack(const char *data, size_t size) { return MARKED ? data[size | 3] : 0; }
int kit_verify(const char *data, size_t size) {
  if (!MARKED) return 0;
  return 1 < strlen(data) % 7;
}
int kit_eval(const char *data, size_t size) {
  if (MARKED) free(kept = malloc((size_t)3 << 30));
  return 0;
}
int kit_read(const char *data, size_t size) {
  if (MARKED) give_up(1);
  return 0;
}
""",
    "examples/trim.c": '#include "kit.h"\nint main(int argc, char **argv) { return kit_trim(argv[1]); }\n',
}
# Parsing always works, and printing never does.
BROKEN = {
    "page.h": """#include <stddef.h>
typedef struct page page;
page *page_parse(const char *data, size_t size);
void page_destroy(page *self);
char *page_print(const page *self);
""",
    "page.c": """#include <stdlib.h>
#include <string.h>
#include "page.h"
struct page { char *font; };
page *page_parse(const char *data, size_t size) { return size && data[0] == '(' ? calloc(1, sizeof(page)) : NULL; }
void page_destroy(page *self) { free(self); }
char *page_print(const page *self) { return self->font[0] ? strdup("page") : NULL; }
""",
}


def with_a_pipeline_for_each_entry(task):
    """The plan says what plain use is. Only the sequence is built, as it has every call."""
    catalog = Knowledge.of(task.folder).catalog
    effects = {key: expected_effects(call, catalog) for key, call in catalog.calls.items()}
    save(task.folder.ownership, Ownership(effects=effects))
    task.run("plan")
    plan = load(task.folder.execution_plan, ExecutionPlan)
    del plan.harnesses[:-1]
    save(task.folder.execution_plan, plan)
    task.run("synthesize")
    task.run("build")
    for call in (call for call in catalog.calls.values() if call.is_fed):
        keys = ["kit_create"] * len(call.objects) + [call.key]
        steps = [PlannedCall(call=key, step=step, default=True) for step, key in enumerate(keys)]
        plan.harnesses.append(PlannedHarness(name=call.key, shape="pipeline", entry=call.key, calls=steps, weight=1))
    save(task.folder.execution_plan, plan)
    return task


def test_a_crash_is_left_in_doubt_with_the_reason_unless_all_the_evidence_is_there(built_task, built_harness):
    task = with_a_pipeline_for_each_entry(built_task(KIT))
    twice = [("kit_create",), ("kit_feed",), ("kit_feed",)]
    cases = {
        "after_more": (b"^^m", twice, "upstream_bug", "run clean on another input"),
        "after_error": (b"^^e", twice, "inconclusive", "after kit_feed had returned 7"),
        "kit_trim": (b"^^", [("kit_trim",)], "upstream_bug", "run clean on another input"),
        "kit_usage": (b"^^", [("kit_usage",)], "inconclusive", "may come from outside the program"),
        "kit_scan": (b"^^!", [("kit_scan",)], "inconclusive", "to the harness, in `report`"),
        "kit_decode_words": (b"^^!", [("kit_decode_words",)], "inconclusive", "size the harness had to guess"),
        "kit_decode_rows": (b"^^!", [("kit_decode_rows",)], "inconclusive", "depends on `width`"),
        "kit_encode": (b"^^!", [("kit_encode",)], "inconclusive", "never reads the length"),
        "kit_load": (b"^^!", [("kit_load",)], "inconclusive", "had to guess"),
        "kit_parse": (b"^^!", [("kit_parse",)], "inconclusive", "needs no pointer to be set in `report`"),
        "kit_unpack": (b"^^!", [("kit_unpack",)], "inconclusive", "is padded to a whole word"),
        "kit_verify": (b"^^!", [("kit_verify",)], "inconclusive", "may expect a terminator"),
        "kit_eval": (b"^^!", [("kit_eval",)], "inconclusive", "may run its input as a program"),
        "kit_read": (b"^^!", [("kit_read",)], "inconclusive", "calls exit on purpose"),
    }
    sequence = built_harness(task, "api_sequence")
    crashes = {name: sequence.crash(program(task, case[0], *case[1])).id for name, case in cases.items()}
    task.run("crash-triage", crashes=[])
    found = {name: load(CrashFolder.of(task.folder, crash).triage, Triage).best for name, crash in crashes.items()}
    assert {name: each.label for name, each in found.items()} == {name: case[2] for name, case in cases.items()}
    assert [each.reason for name, each in found.items() if cases[name][3] not in each.reason] == []


def test_calls_that_never_get_as_far_without_crashing_prove_nothing(built_task, built_harness, judge):
    task = built_task(BROKEN, *FIRST_ROUND)
    built_harness(task, "page_parse").crash(b"(text)")
    (finding,) = judge(task).values()
    assert finding.verdict == "unknown"
    assert "No input was found" in CrashFolder.of(task.folder, finding.id).record().reason
