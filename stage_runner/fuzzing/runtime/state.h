/* What the runtime's parts share, by who can see it: the stage, the whole task, one keeper's family, one process. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sanitizer/allocator_interface.h>
#include <sanitizer/common_interface_defs.h>
#include <sanitizer/lsan_interface.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { REJECT = -1 }; /* libFuzzer ignores the execution */
enum { EXIT_QUIETLY = 86 };
enum { PAUSED = 'p', CRASHED = 'c' };

/* Mirrored by `Status` in status.py. */
static volatile struct {
  /* Written by the stage. */
  double granted_seconds;
  uint64_t rss_limit_mb, malloc_limit_mb, capacity, check_leaks, count_hits, entropic;
  /* Written here. */
  double cpu_seconds, gain, first_execution_at;
  uint64_t executions, pid, loaded, executing, mutated, size;
  uint8_t input[];
} *status;
#define status_input ((uint8_t *)status->input)

/* Mirrored by `TaskCounts` in status.py. A file, so it lasts from round to round. */
enum { TASK_EDGE_SLOTS = 1 << 22 };
static struct {
  _Atomic uint64_t edges, ticks, slow_ticks, spinning_ticks;
  _Atomic uint8_t reached[TASK_EDGE_SLOTS];
} *task;

enum { SAFETY_SLOTS = 1 << 19, BALANCE_SLOTS = 1 << 16 };
static struct {
  uint64_t started_ns, base, loaded_inputs, loaded_ns, crashed_seeds, backlog_inputs;
  off_t backlog_read;
  double typical_chain_ns, leak_check_seconds;
  float balances[BALANCE_SLOTS];
  uint64_t safety[SAFETY_SLOTS];
} *family;

static struct {
  enum { PLAIN, KEEPER, WORKER, CHECKER, ALONE } role;
  enum origin { LOADED, POSTPONED, MUTATED, WITHHELD } origin; /* of the next input */
  int socket;
  bool tracing, journals_due, has_executed;
  uint64_t random, recycle_kb, mutations_to_skip;
} self = {.tracing = true};

static uint64_t next_random(void) {
  self.random = self.random * 6364136223846793005u + 1442695040888963407u;
  return self.random >> 32;
}

static uint64_t mix(uint64_t state, uint64_t word) {
  state = (state ^ word) * 0x9E3779B97F4A7C15u;
  return state ^ state >> 29;
}

static uint64_t hash(const void *bytes, size_t size) {
  const uint8_t *at = bytes;
  uint64_t state = mix(1, size), word = 0;
  for (; size >= 8; at += 8, size -= 8) {
    __builtin_memcpy(&word, at, 8);
    state = mix(state, word);
  }
  for (word = 0; size; size--) word = word << 8 | *at++;
  return mix(mix(state, word), 0);
}

static uint64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}

static double unix_time(void) {
  struct timeval now;
  gettimeofday(&now, NULL);
  return now.tv_sec + now.tv_usec / 1e6;
}

static void *mapped(size_t size, int protection, int flags, int fd) {
  void *memory = mmap(NULL, size ? size : 1, protection, flags, fd, 0);
  if (memory == MAP_FAILED) abort();
  return memory;
}

static void *map_private(size_t size) { return mapped(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1); }

static void *map_shared(size_t size) { return mapped(size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1); }

static void *map_file(int fd) { return mapped(lseek(fd, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, fd); }

/* In libFuzzer's words, so that one parser reads both. Returns only if a sanitizer is already reporting. */
static void die_reporting(const char *kind, const char *detail, uint64_t amount) {
  if (!__sanitizer_acquire_crash_state()) return;
  char format[100], text[200];
  snprintf(format, sizeof format, "\n==%%d== ERROR: libFuzzer: %%s %s\n", detail);
  write(STDERR_FILENO, text, snprintf(text, sizeof text, format, getpid(), kind, amount));
  __sanitizer_print_stack_trace();
  write(STDERR_FILENO, text, snprintf(text, sizeof text, "SUMMARY: libFuzzer: %s\n", kind));
  _exit(1);
}
