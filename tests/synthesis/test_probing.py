import shutil

from stage_runner.contracts.ownership import RESULT
from stage_runner.seeds.corpus import add_inputs
from stage_runner.synthesis.knowledge import Knowledge


def effects(knowledge, name):
    return knowledge.ownership.effects[name]


def test_a_result_that_dies_with_its_container_is_borrowed(knowledge):
    assert not effects(knowledge, "pantry_at").made[RESULT].owned


def test_a_detached_item_and_printed_text_are_the_callers(knowledge):
    assert effects(knowledge, "pantry_detach_last").made[RESULT].owned
    assert effects(knowledge, "pantry_print").made[RESULT].owned


def test_an_item_is_given_away_only_when_adding_succeeds(knowledge):
    use = effects(knowledge, "pantry_add").uses[1]
    assert (use.whole, use.gone_when) == (True, ["zero"])


def test_an_object_that_another_points_into_is_pinned(knowledge):
    assert effects(knowledge, "pantry_label_new").uses[0].pinned


def test_an_index_is_kept_below_the_count(knowledge):
    assert effects(knowledge, "pantry_at").guards == ["(size_t)$1 < (size_t)pantry_count($0)"]


def test_a_call_that_needs_setting_up_waits_for_it(knowledge):
    assert effects(knowledge, "pantry_scribe_flush").prepared_by == ["pantry_scribe_set_output"]


def test_a_number_that_overflows_is_narrowed_and_the_function_kept(knowledge):
    rules = [(rule.call, rule.kind, rule.argument) for rule in knowledge.constraints.all]
    assert rules == [("pantry_fill", "small", "grams")]


def test_a_call_that_sleeps_or_waits_for_ever_is_left_out(built_task):
    code = """#include <pthread.h>
#include <unistd.h>
static int (*volatile nap)(unsigned) = usleep;
int idle_parse(const char *text) { return *text == 'a' ? text[1] : 0; }
int idle_nap(void) { return nap(1); }
int idle_lock(void) {
  pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  return pthread_mutex_lock(&lock) + pthread_mutex_lock(&lock);
}
"""
    header = "int idle_parse(const char *text);\nint idle_nap(void);\nint idle_lock(void);\n"
    task = built_task({"idle.h": header, "idle.c": code}, "plan", "probe")
    unsafe = Knowledge.of(task.folder).ownership.unsafe
    assert unsafe == dict.fromkeys(("idle_nap", "idle_lock"), "when probed, it hung")


def test_a_missing_set_up_is_learned_from_seeds_that_the_fuzzer_has_already_set_aside(built_task):
    header = """#include <stddef.h>
typedef struct feed feed;
feed *feed_create(void);
void feed_destroy(feed *self);
void feed_set_sink_fn(feed *self, void (*sink)(int));
int feed_parse(feed *self, const char *data, size_t size);
"""
    code = """#include <stdlib.h>
#include <string.h>
#include "feed.h"
struct feed { void (*sink)(int); };
feed *feed_create(void) { return calloc(1, sizeof(feed)); }
void feed_destroy(feed *self) { free(self); }
void feed_set_sink_fn(feed *self, void (*sink)(int)) { self->sink = sink; }
int feed_parse(feed *self, const char *data, size_t size) {
  if (size > 4 && !memcmp(data, "FEED", 4)) self->sink(data[4]);
  return 0;
}
"""
    samples = {f"tests/data/{number}.feed": f"FEED {number}" for number in range(8)}
    task = built_task({"feed.h": header, "feed.c": code, **samples}, "plan", "synthesize")
    shutil.rmtree(task.folder.corpus("feed_parse"))
    add_inputs(task.folder.corpus("feed_parse"), [b"x" * size for size in range(50)])
    task.run("probe")
    assert Knowledge.of(task.folder).ownership.effects["feed_parse"].prepared_by == ["feed_set_sink_fn"]
