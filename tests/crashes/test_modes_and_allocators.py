"""A library whose objects come in two modes, take the caller's allocator, and need a macro to be declared at all."""

import subprocess

import pytest

from stage_runner.contracts.harnesses import HarnessIndex
from stage_runner.documents import load
from stage_runner.synthesis.program import number
from stage_runner.toolchain.llvm import find_llvm
from tests.crashes.test_generated import STAGES, program

CODEC = {
    "Makefile": "libcodec.a: codec.c\n\tcc -DCODEC_WIDTH=8 -c codec.c\n\tar rc $@ codec.o\n",
    "codec.h": """#include <stddef.h>
#if CODEC_WIDTH != 8
#error CODEC_WIDTH must be defined first
#endif
typedef struct codec codec;
typedef struct pool pool;
codec *codec_new(int flags);
void codec_free(codec *self);
int codec_decode(codec *self, const char *data, size_t size);
pool *pool_new(void *(*get_alloc)(size_t, void *), void (*put_free)(void *, void *), void *user);
void pool_free(pool *self);
""",
    "codec.c": """#include <stdlib.h>
#include <string.h>
#include "codec.h"
struct codec { int flags; };
struct pool { void (*release)(void *, void *); void *user; };
codec *codec_new(int flags) {
  codec *self = calloc(1, sizeof *self);
  self->flags = flags;
  return self;
}
void codec_free(codec *self) { free(self); }
int codec_decode(codec *self, const char *data, size_t size) {
  int width = self->flags != 66;
  if (self->flags == 4 && size && data[size - 1] == '^') return data[size];
  return 64 / width + (size > 3 && !memcmp(data, "head", 4));
}
pool *pool_new(void *(*get_alloc)(size_t, void *), void (*put_free)(void *, void *), void *user) {
  pool *self = get_alloc(sizeof *self, user);
  self->release = put_free;
  self->user = user;
  return self;
}
void pool_free(pool *self) { self->release(self, self->user); }
""",
}


@pytest.fixture
def task(built_task):
    return built_task(CODEC, *STAGES)


@pytest.fixture
def harnesses(task, built_harness):
    return {each.name: built_harness(task, each.name) for each in load(task.folder.harness_index, HarnessIndex).ready}


@pytest.mark.parametrize(("flags", "verdict"), [(66, "false_positive"), (4, "real_bug")])
def test_a_mode_is_misuse_only_where_it_crashes_whatever_the_input(task, harnesses, judge, flags, verdict):
    harnesses["codec_decode"].crash(program(task, b"text^", ("codec_new", number(flags)), ("codec_decode",)))
    assert [finding.verdict for finding in judge(task).values()] == [verdict]


def test_the_harnesss_allocator_frees_the_block_on_whichever_side_the_library_puts_it(task, harnesses):
    assert "pool_new(" in (task.folder.harnesses / "api_sequence.c").read_text()
    assert "ERROR" not in harnesses["api_sequence"].report(program(task, b"", ("pool_new",)))


def test_a_harness_defines_the_macro_that_its_header_demands(task):
    command = [find_llvm().cc, "-fsyntax-only", f"-I{task.folder.source}", task.folder.harnesses / "codec_decode.c"]
    assert subprocess.run(command).returncode == 0
