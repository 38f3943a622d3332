/* Leaks and large allocations. LeakSanitizer ignores all allocations but those of an input that is being checked. */
enum { HUGE_ALLOCATION = 32 << 20, FEATURE_TABLE = 16 << 20 };
/* A check takes as long as a thousand executions, so all of them get this much, and this share of the CPU. */
static const double FREE_LEAK_CHECK_SECONDS = 0.05, LEAK_CHECK_SHARE = 0.03;

static struct allocations {
  int64_t unfreed;
  bool huge;
} allocations; /* of the current execution */

/* libFuzzer clears a table of 20 MB as it starts. In small pages, that is half the cost of replaying one input. */
static void use_huge_pages(const volatile void *memory, size_t size) {
  madvise((void *)((uintptr_t)memory & -(uintptr_t)getpagesize()), size, MADV_HUGEPAGE);
}

static void on_malloc(const volatile void *memory, size_t size) {
  allocations.unfreed++;
  if (size >= FEATURE_TABLE && !self.has_executed) use_huge_pages(memory, size);
  if (size < HUGE_ALLOCATION || self.role == PLAIN || !status->executing) return;
  allocations.huge = true;
  if (size >> 20 >= status->malloc_limit_mb) die_reporting("out-of-memory", "(malloc(%lu))", size);
}

static void on_free(const volatile void *memory) { allocations.unfreed--; }

/* An input on no other edges than those already checked most likely repeats what they showed: a leak, or a cache. */
static bool suspects_leak(void) {
  if (allocations.unfreed <= 0 || !status->check_leaks || !counters_meet(edges.unchecked)) return false;
  if (family->leak_check_seconds > FREE_LEAK_CHECK_SECONDS + LEAK_CHECK_SHARE * status->cpu_seconds) return false;
  for (size_t edge = 0; edge < edges.count; edge++)
    if (counters[edge]) edges.unchecked[edge] = 0;
  return true;
}
