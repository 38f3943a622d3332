/* Each function is one kind of target that a fuzzer has to cope with. */
#include "traps.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile int sink;
static void *volatile kept;

#define RUNG(n) if (size <= (n) || (data[n] & 31) != ((n) * 7 + 3) % 32) return (n); sink++;
#define RUNGS(n) RUNG(n) RUNG(n + 1) RUNG(n + 2) RUNG(n + 3)

static int says(const uint8_t *data, size_t size, const char *word) {
  /* By a hash, so that only a seed leads here and no mutation does. One of 32 bits would now and then be met by chance. */
  uint64_t given = 1, wanted = 1;
  for (size_t i = 0; i < size; i++) given = given * 1099511628211u ^ data[i];
  for (; *word; word++) wanted = wanted * 1099511628211u ^ (uint8_t)*word;
  return given == wanted;
}

int ladder(const uint8_t *data, size_t size) {
  RUNGS(0) RUNGS(4) RUNGS(8) RUNGS(12) RUNGS(16) RUNGS(20) RUNGS(24) RUNGS(28) RUNGS(32) RUNGS(36) RUNGS(40) RUNGS(44)
  return -1;
}

int flat(const uint8_t *data, size_t size) { return size ? data[0] : 0; }

int tally(const uint8_t *data, size_t size) {
#pragma clang loop unroll(disable) vectorize(disable)
  for (size_t i = 0; i < size; i++) sink = data[i];
  return 0;
}

/* Three inputs in four overflow; a second bug lies behind the rest. */
int shallow(const uint8_t *data, size_t size) {
  if (size < 2) return 0;
  if (data[size - 1] & 3) return data[size];
  if (data[0] < 0x80) return 1;
  sink++;
  if (data[1] < 0x80) return 2;
  return 1 / (sink - sink);
}

int trouble(const uint8_t *data, size_t size) {
  if (says(data, size, "spin")) for (;;) sink = 0;
  if (says(data, size, "sleep")) for (;;) pause();
  if (says(data, size, "leak")) kept = malloc(24), kept = NULL;
  if (says(data, size, "malloc")) free(kept = malloc((size_t)2100 << 20));
  if (says(data, size, "grow")) for (;;) kept = memset(malloc(8 << 20), 1, 8 << 20);
  if (says(data, size, "exit")) exit(0);
  if (says(data, size, "chatter")) for (int i = 0; i < 100000; i++) fprintf(stderr, "%99d\n", i);
  assert(!says(data, size, "assert"));
  return flat(data, size);
}

__attribute__((noinline)) int locked(const uint8_t *data, size_t size) { return says(data, size, "open sesame") ? ++sink : 0; }

int behind_lock(const uint8_t *data, size_t size) {
  if (locked(data, size)) sink += 2;
  return 0;
}
