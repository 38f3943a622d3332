from concurrent.futures import ProcessPoolExecutor

import pytest

from stage_runner.crashes.intake import record_crash
from stage_runner.crashes.store import CrashFolder

LIBRARY = r"""
#include <stdlib.h>
#include <string.h>
#include "codec.h"
static int read_u16(const char *at) { return at[0] << 8 | at[1]; }
static void panic(void) { abort(); }
static int value(const char *at, const char *end);
static int list(const char *at, const char *end) { return value(at + 1, end) ^ at[0]; }
static int map(const char *at, const char *end) { return value(at + 1, end) * at[0] > 0; }
static int value(const char *at, const char *end) {
  volatile char scratch[4096];
  scratch[at[0] & 1] = 0;
  if (at + 1 >= end) return scratch[0];
  return *at == '[' ? list(at, end) : *at == '{' ? map(at, end) : 0;
}
static volatile size_t peak, leaks = 8;
__attribute__((noinline)) static void *counted_alloc(size_t size) {
  for (; peak < size; peak++) continue;
  return malloc(size);
}
int decode(const char *text, size_t size) {
  if (size < 2) return 0;
  if (text[0] == 'a') return text[size + text[1] - '0'];
  if (text[0] == 'b') return text[-1];
  if (text[0] == 'c') return read_u16(text + size - 1);
  if (text[0] == 'd') return read_u16(text + size) + 1;
  if (text[0] == 'e') panic();
  if (text[0] == 'f' && text[1] == 'f') panic();
  for (int i = 0; text[0] == 'g' && i < leaks; i++) *(volatile char *)counted_alloc(size) = 1;
  for (int i = 0; text[0] == 'h' && i < leaks; i++) ((volatile int *)counted_alloc(size * 8))[1] = text[1];
  return value(text, text + size);
}
int decode_twice(const char *text, size_t size) { return decode(text, size) + decode(text, size); }
"""
SOURCE = {
    "codec.c": LIBRARY,
    "codec.h": "#include <stddef.h>\nint decode(const char *, size_t);\nint decode_twice(const char *, size_t);\n",
}


def calling(function):
    return f"""#include "codec.h"
int LLVMFuzzerTestOneInput(const char *data, size_t size) {{ {function}(data, size); return 0; }}"""


@pytest.fixture
def task(built_task):
    return built_task(SOURCE)


def test_distinct_bugs_have_distinct_ids_and_repeats_do_not(task, own_harness):
    harness = own_harness(task, "decode", calling("decode"))
    bugs = {
        "past the end": [b"a0", b"a3", b"a1 and more"],
        "another line of that function": [b"b0"],
        "through a shared reader": [b"c0"],
        "another caller of that reader": [b"d0"],
        "a shared panic": [b"e0"],
        "another caller of that panic": [b"ff"],
        "a leak through the library's allocator": [b"g0", b"g and more"],
        "another leak through it": [b"h0"],
        "one recursion by three cycles": [b"[" * 9000, b"{" * 9000, b"[{{" * 3000],
    }
    sightings = {bug: [harness.crash(data) for data in inputs] for bug, inputs in bugs.items()}
    assert all(len({sighting.id for sighting in seen}) == 1 for seen in sightings.values()), sightings
    assert len({seen[0].id for seen in sightings.values()}) == len(bugs)
    assert [sighting.new for sighting in sightings["past the end"]] == [True, False, False]


def test_another_harness_or_a_regenerated_one_adds_a_sample_to_the_same_id(task, own_harness):
    first = own_harness(task, "one", calling("decode")).crash(b"a0")
    assert own_harness(task, "two", calling("decode_twice")).crash(b"a0") == first
    assert own_harness(task, "one", "/* Regenerated. */\n" + calling("decode")).crash(b"a0") == first
    assert first.new
    assert [sample.harness for sample in CrashFolder.of(task.folder, first.id).samples()] == ["one", "two", "one"]


def test_an_id_outlasts_edits_elsewhere_in_the_file(task, built_task, own_harness):
    edited = built_task(SOURCE | {"codec.c": LIBRARY.replace("  if (size < 2)", "  /* New. */\n\n  if (size <= 1)")})
    before, after = (own_harness(each, "decode", calling("decode")).crash(b"a0") for each in (task, edited))
    assert before.id == after.id


def test_concurrent_shards_hear_once_that_a_crash_is_new(task, own_harness):
    harness = own_harness(task, "decode", calling("decode"))
    arguments = (task.folder, "decode", harness.binary, b"a0", harness.report(b"a0"))
    with ProcessPoolExecutor(4) as pool:
        sightings = [job.result() for job in [pool.submit(record_crash, *arguments) for _ in range(40)]]
    assert sum(sighting.new for sighting in sightings) == 1
    assert CrashFolder.of(task.folder, sightings[0].id).hits.stat().st_size == 40


def test_an_unreadable_report_is_kept_with_its_input(task):
    sighting = record_crash(task.folder, "decode", task.folder.binary("decode"), b"input", b"\xff garbled")
    crash = CrashFolder.of(task.folder, sighting.id)
    (sample,) = crash.samples()
    assert (sighting.new, sighting.crash_type) == (True, "unparsed")
    assert (crash.sample(sample.name) / "input").read_bytes() == b"input"
    assert "garbled" in (crash.sample(sample.name) / "report.txt").read_text()
