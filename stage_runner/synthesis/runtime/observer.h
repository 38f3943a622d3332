/* Runs a harness's inputs while watching the heap. Define OBSERVED_HARNESS, then include this.
 *
 * Standard input brings batches: a count, then for each input its size, the number of calls to skip before inspecting
 * the heap, the number of slots to destroy, those slots, and the input. Every number has 4 bytes.
 * Standard output answers each batch with a length and the inputs' traces, each ending in an `#end` line. */
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <sanitizer/allocator_interface.h>

static void observe_before(void), observe_after(void), observe_teardown(void);
static void observe_print(const char *format, va_list arguments);
#define FUZZ_OBSERVE(event) observe_##event()
#define FUZZ_TRACE_OUTPUT observe_print
#ifdef OBSERVED_EXACTLY
static int observe_choose(int choice, int type, int use);
#define FUZZ_CHOOSE observe_choose
#endif

#include OBSERVED_HARNESS

enum { MAX_BLOCKS = 1 << 14, LIKELY_SLOTS = 16381, MAX_TRACE = 1 << 26, MAX_BATCH = 1 << 26, MAX_ALLOCATION = 1 << 28 };
enum { INPUT_MICROSECONDS = 300000, WAIT_MICROSECONDS = 200000, MOST_WAITS = 2, HEAP_UNINSPECTED = 1 << 30 };

typedef struct {
  uintptr_t start;
  size_t size;
  uint64_t checksum;
  int born, freed, scratch; /* born and freed count calls */
} block;

static struct shared_state {
  uint32_t input, next_offset;
  size_t length;
  char text[MAX_TRACE];
} *shared;

static struct {
  block blocks[MAX_BLOCKS], *sorted[MAX_BLOCKS];
  int count, sorted_count, watching, epoch;
  int likely[LIKELY_SLOTS]; /* by address, the newest block there: a hint that spares a search */
  long balance;
  uint32_t calls, inspect_from, teardown_count, *teardown;
} heap;

FUZZ_HELPER void observe_die(const char *how) {
  fuzz_print("\n#end %s\n", how);
  _exit(0);
}

static void observe_print(const char *format, va_list arguments) {
  if (shared->length < MAX_TRACE - 4096)
    shared->length += (size_t)vsnprintf(shared->text + shared->length, 4096, format, arguments);
}

/* A report would take longer than the run. */
FUZZ_ENTRY void __asan_on_error(void) { observe_die("crash"); }
FUZZ_HELPER void observe_alarm(int number) { observe_die("timeout"); }

/* A busy machine takes the CPU away, and an input that waits gives it up: only the second counts against it. */
static struct {
  long switches, cpu_microseconds;
  int count;
} waits;

FUZZ_HELPER void observe_waiting(int number) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  long cpu = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 + usage.ru_utime.tv_usec + usage.ru_stime.tv_usec;
  if (usage.ru_nvcsw > waits.switches && cpu - waits.cpu_microseconds < WAIT_MICROSECONDS / 50) waits.count++;
  waits.switches = usage.ru_nvcsw;
  waits.cpu_microseconds = cpu;
  if (waits.count >= MOST_WAITS) observe_die("timeout");
}

/* However briefly a call sleeps, a fuzzer's core would idle. With other threads it may be waiting for their work. */
#define OBSERVE_SLEEP(name, parameters, arguments)                                                                 \
  FUZZ_ENTRY int __real_##name parameters;                                                                         \
  FUZZ_ENTRY int __wrap_##name parameters {                                                                        \
    struct stat threads;                                                                                           \
    if (heap.watching && stat("/proc/self/task", &threads) == 0 && threads.st_nlink <= 3) observe_die("timeout");  \
    return __real_##name arguments;                                                                                \
  }
OBSERVE_SLEEP(sleep, (unsigned seconds), (seconds))
OBSERVE_SLEEP(usleep, (unsigned microseconds), (microseconds))
OBSERVE_SLEEP(nanosleep, (const void *wanted, void *left), (wanted, left))

FUZZ_HELPER void observe_malloc(const volatile void *pointer, size_t size) {
  if (!heap.watching) return;
  if (size > MAX_ALLOCATION) observe_die("crash");
  heap.balance++;
  block fresh = {(uintptr_t)pointer, size, 0, heap.epoch, 0, 0};
  if (heap.inspect_from == HEAP_UNINSPECTED || heap.count == MAX_BLOCKS) return;
  heap.likely[fresh.start % LIKELY_SLOTS] = heap.count;
  heap.blocks[heap.count++] = fresh;
}

FUZZ_HELPER void observe_free(const volatile void *pointer) {
  heap.balance -= heap.watching;
  int hint = heap.likely[(uintptr_t)pointer % LIKELY_SLOTS];
  int is_right = hint < heap.count && heap.blocks[hint].start == (uintptr_t)pointer;
  for (int i = is_right ? hint + 1 : heap.count; heap.watching && i-- > 0;)
    if (heap.blocks[i].start == (uintptr_t)pointer) {
      heap.blocks[i].freed = heap.epoch + 1;
      return;
    }
}

FUZZ_HELPER int by_start(const void *left, const void *right) {
  uintptr_t one = (*(block *const *)left)->start, other = (*(block *const *)right)->start;
  return (one > other) - (one < other);
}

FUZZ_HELPER block *block_at(uintptr_t address) {
  int low = 0, high = heap.count;
  if (!high || address < heap.sorted[0]->start) return NULL;
  while (high - low > 1) *(heap.sorted[(low + high) / 2]->start <= address ? &low : &high) = (low + high) / 2;
  block *found = heap.sorted[low];
  return address - found->start < found->size + !found->size ? found : NULL;
}

/* The harness's own buffers are scratch, unless an object lives in them. */
FUZZ_HELPER void index_blocks(void) {
  heap.watching = 0;
  if (heap.sorted_count != heap.count) {
    for (; heap.sorted_count < heap.count; heap.sorted_count++)
      heap.sorted[heap.sorted_count] = &heap.blocks[heap.sorted_count];
    qsort(heap.sorted, (size_t)heap.count, sizeof(block *), by_start);
  }
  heap.watching = 1;
  block *found;
  for (size_t i = 0; i < fuzz_temporaries.count; i++)
    if ((found = block_at((uintptr_t)fuzz_temporaries.items[i].pointer))) found->scratch = 1;
  for (int i = 0; i < fuzz_slots.count; i++)
    if (fuzz_slots.all[i].destroy && (found = block_at((uintptr_t)fuzz_slots.all[i].pointer))) found->scratch = 0;
}

FUZZ_HELPER uint64_t checksum_of(const block *each) {
  uint64_t sum = 0;
  for (size_t i = 0; i < each->size / 8; i++) sum = sum * 31 + ((const uint64_t *)each->start)[i];
  for (size_t i = each->size / 8 * 8; i < each->size; i++) sum = sum * 31 + ((const uint8_t *)each->start)[i];
  return sum;
}

FUZZ_HELPER void begin_epoch(void) {
  index_blocks();
  heap.epoch++;
  for (int i = 0; i < heap.count; i++)
    if (!heap.blocks[i].freed && !heap.blocks[i].scratch) heap.blocks[i].checksum = checksum_of(&heap.blocks[i]);
}

/* Says how many old blocks changed or were freed, how many pointers lead from new blocks to old ones or from live
 * blocks to newly freed ones, and for each slot whether it is new, live, freed or static. */
FUZZ_HELPER void end_epoch(void) {
  int changed = 0, freed = 0, sharing = 0, dangling = 0;
  index_blocks();
  for (int i = 0; i < heap.count; i++) {
    const block *each = &heap.blocks[i];
    int old = each->born < heap.epoch;
    freed += old && each->freed > heap.epoch;
    if (each->freed || each->scratch) continue;
    changed += old && each->checksum != checksum_of(each);
    for (size_t word = 0; word < each->size / sizeof(void *); word++) {
      const block *target = block_at(((const uintptr_t *)each->start)[word]);
      if (!target || target->born == heap.epoch) continue;
      sharing += !old && !target->freed && !target->scratch;
      dangling += target->freed > heap.epoch;
    }
  }
  fuzz_print("#heap %d %d %d %d -", changed, freed, sharing, dangling);
  for (int i = 0; i < fuzz_slots.count; i++) {
    const block *found = block_at((uintptr_t)fuzz_slots.all[i].pointer);
    fuzz_print(!fuzz_slots.all[i].pointer || (found && found->freed) ? "f" : !found ? "s" : found->born == heap.epoch ? "n" : "l");
  }
  fuzz_print("\n");
}

static void observe_before(void) {
  if (heap.calls++ >= heap.inspect_from) begin_epoch();
}

static void observe_after(void) {
  if (heap.calls > heap.inspect_from) end_epoch();
}

#ifdef OBSERVED_EXACTLY
static int observe_choose(int choice, int type, int use) {
  int index = fuzz_slots.count - 1 - choice;
  return !fuzz.attempt && index >= 0 && fuzz_if_usable(index, type, FUZZ_READ) ? index : -1;
}

/* Destroys the listed slots, unless they are freed already, and no others. */
static void observe_teardown(void) {
  for (uint32_t i = 0; i < heap.teardown_count; i++) {
    if (heap.teardown[i] >= (uint32_t)fuzz_slots.count) continue;
    begin_epoch();
    fuzz_slot *slot = &fuzz_slots.all[heap.teardown[i]];
    const block *found = block_at((uintptr_t)slot->pointer);
    if (!slot->destroy || !found || found->freed) continue;
    fuzz_destroy((int)heap.teardown[i]);
    end_epoch();
  }
  for (int index = 0; index < fuzz_slots.count; index++) fuzz_slots.all[index].destroy = NULL;
}
#else
static void observe_teardown(void) {}
#endif

FUZZ_HELPER void run_input(uint32_t *header) {
  struct itimerval limit = {{0, 0}, {0, INPUT_MICROSECONDS}};
  struct itimerval watch = {{0, WAIT_MICROSECONDS}, {0, WAIT_MICROSECONDS}};
  size_t start = shared->length;
  heap.inspect_from = header[1];
  heap.teardown_count = header[2];
  heap.teardown = header + 3;
  /* What a library allocates once and keeps is no leak, so only a second run can tell. */
  for (int run = 0; run == 0 || (run == 1 && heap.balance > 0); run++) {
    shared->length = start;
    heap.balance = heap.count = heap.sorted_count = heap.epoch = 0;
    heap.calls = 0;
    setitimer(ITIMER_PROF, &limit, NULL);
    waits.count = 0;
    setitimer(ITIMER_REAL, &watch, NULL);
    heap.watching = 1;
    LLVMFuzzerTestOneInput((const uint8_t *)(heap.teardown + heap.teardown_count), header[0]);
    heap.watching = 0;
  }
  fuzz_print("\n#end %s\n", heap.balance > 0 ? "leak" : "clean");
}

FUZZ_HELPER int transfer(int descriptor, void *bytes, size_t size, int reading) {
  for (ssize_t done; size; size -= (size_t)done, bytes = (char *)bytes + done)
    if ((done = reading ? read(descriptor, bytes, size) : write(descriptor, bytes, size)) <= 0) return 0;
  return 1;
}

int main(void) {
  int requests = dup(0), answers = dup(1), nothing = open("/dev/null", O_RDWR);
  for (int descriptor = 0; descriptor < 3; descriptor++) dup2(nothing, descriptor);
  shared = (struct shared_state *)mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  uint32_t *batch = (uint32_t *)mmap(NULL, MAX_BATCH, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  fuzz.tracing = FUZZ_TRACE_CALLS;
  signal(SIGPROF, observe_alarm);
  signal(SIGALRM, observe_waiting);
  __sanitizer_install_malloc_and_free_hooks(observe_malloc, observe_free);
  for (uint32_t size[2]; transfer(requests, size, sizeof size, 1) && transfer(requests, batch, size[1], 1);) {
    shared->input = shared->next_offset = 0;
    shared->length = 0;
    while (shared->input < size[0]) {
      int status = 0;
      if (fork() == 0) {
        while (shared->input < size[0]) {
          uint32_t *header = batch + shared->next_offset;
          shared->input++;
          shared->next_offset += 3 + header[2] + (header[0] + 3) / 4;
          run_input(header);
        }
        _exit(0);
      }
      wait(&status);
      /* The library may have ended the process itself. */
      char *last_line = shared->text + shared->length - (shared->length > 0);
      while (last_line > shared->text && last_line[-1] != '\n') last_line--;
      if (status || strncmp(last_line, "#end", 4)) fuzz_print("\n#end crash\n");
    }
    uint32_t length = (uint32_t)shared->length;
    if (!transfer(answers, &length, sizeof length, 0) || !transfer(answers, shared->text, length, 0)) break;
  }
  _exit(0);
}
