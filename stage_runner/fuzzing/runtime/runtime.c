/* Linked between libFuzzer and a harness with `--wrap`, in Harrow's own binaries only.
 *
 * Unless HARROW_FUZZER is set it passes every call on, and the binary is a plain libFuzzer target. When it is set,
 * the first process becomes a keeper, which executes only inputs that are known to be safe, and forks a worker for
 * everything else. When the worker dies, the keeper catches up on what it found and forks another, so a crash costs
 * neither a start-up nor a reload of the corpus. The parts form one translation unit, since they run on every input. */
#define _GNU_SOURCE
#include "state.h"

#include "pacing.h"

#include "edges.h"

#include "journal.h"

#include "backlog.h"

#include "fairness.h"

#include "comparisons.h"

#include "allocations.h"

#include "mutation.h"

int __real_LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Before `main`, so that a harness's own start-up is paced too. */
__attribute__((constructor)) static void attach(void) {
  const char *settings = getenv("HARROW_FUZZER");
  __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
  if (!settings) return;
  int status_fd, task_fd, format_fd;
  char harness_file[256];
  if (sscanf(settings, "%d %d %d %d %255[^\n]", &self.socket, &status_fd, &task_fd, &format_fd, harness_file) != 5)
    abort();
  status = map_file(status_fd);
  task = map_file(task_fd);
  family = map_shared(sizeof *family);
  create_journal(OWN);
  create_journal(BACKLOG);
  journals[FORMAT].fd = format_fd;
  index_edges(harness_file);
  __lsan_disable();
  /* The sanitizer lists the program's modules for its first report. Done now, every fork inherits the list. */
  __sanitizer_get_module_and_offset_for_pc((void *)attach, NULL, 0, &(void *){0});
  start_pacing();
  self.role = KEEPER;
}

/* Threads that the harness has already started would be missing from a fork. */
static bool has_threads(void) {
  struct stat threads;
  return stat("/proc/self/task", &threads) == 0 && threads.st_nlink > 3;
}

static void become_worker(void) {
  self.role = WORKER;
  self.random = now_ns() * 0x9E3779B97F4A7C15u;
  self.recycle_kb = (peak_rss_kb() + status->rss_limit_mb * 1024) / 2;
}

/* Returns true in a new worker, and false in the keeper once that worker is gone. */
static bool delegate(void) {
  if (has_threads()) {
    become_worker();
    self.role = ALONE;
    return true;
  }
  uint64_t executions = status->executions;
  pid_t worker = fork_paced();
  if (worker == 0) {
    become_worker();
    return true;
  }
  struct ending ending = reap(worker);
  if (ending.while_executing && status->mutated) charge_for_death();
  if (ending.while_executing && !status->mutated) {
    remember(hash(status_input, status->size), UNSAFE);
    family->crashed_seeds++;
  }
  if (ending.crashed) tell_stage(CRASHED);
  self.mutations_to_skip = status->executions - executions;
  self.journals_due = true;
  return false;
}

static int execute(const uint8_t *data, size_t size, bool mutated) {
  status->size = size < status->capacity ? size : status->capacity;
  memcpy(status_input, data, status->size);
  status->mutated = mutated;
  if (!status->executions++) status->first_execution_at = unix_time();
  allocations = (struct allocations){0};
  family->started_ns = now_ns();
  status->executing = true;
  int verdict = __real_LLVMFuzzerTestOneInput(data, size);
  status->executing = false;
  status->mutated = true; /* whatever goes wrong from here on, no seed is to blame */
  self.tracing = false;
  if (mutated) charge(now_ns() - family->started_ns);
  else time_loaded_input(now_ns() - family->started_ns);
  return verdict;
}

/* A fork takes the risk, so that a leak on every input neither stops the worker nor keeps inputs out of the corpus. */
static void check_for_leak(const uint8_t *data, size_t size) {
  double before = cpu_seconds();
  pid_t checker = fork_paced();
  if (checker == 0) {
    self.role = CHECKER;
    __lsan_enable();
    execute(data, size, true);
    _exit(allocations.unfreed > 0 && __lsan_do_recoverable_leak_check() ? 1 : EXIT_QUIETLY);
  }
  if (reap(checker).crashed) tell_stage(CRASHED);
  family->leak_check_seconds += cpu_seconds() - before;
}

int __wrap_LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  self.has_executed = true;
  if (self.role == PLAIN) return __real_LLVMFuzzerTestOneInput(data, size);

  enum origin origin = self.origin;
  self.origin = LOADED;
  keep_pace();
  if (origin == WITHHELD) return REJECT;
  bool mutated = origin == MUTATED;
  uint64_t input_hash = mutated ? 0 : hash(data, size);
  enum safety safety = mutated ? UNKNOWN : recall(input_hash);
  if (safety == UNSAFE || (safety == WAITING && origin == LOADED)) return REJECT;
  if (safety == UNKNOWN && origin == LOADED && postpone(data, size, input_hash)) return REJECT;
  if (self.role == KEEPER && safety != SAFE && !delegate() && recall(input_hash) != SAFE) return REJECT;

  if (execute(data, size, mutated) == REJECT) return REJECT;
  if (!mutated) remember(input_hash, SAFE);
  /* Rejecting such an input spares libFuzzer a look through every counter. */
  bool is_barren = mutated && !status->entropic && !took_new_edge();
  struct novelty novelty = is_barren ? (struct novelty){0} : observe_edges();
  if (self.role == KEEPER) return 0;
  /* Its mutants would be as costly, which a new hit count is not worth. */
  if (mutated && allocations.huge && !novelty.harness_edges) return REJECT;
  if (novelty.counts) credit(data, size, novelty, origin);
  if (self.role == WORKER && suspects_leak()) check_for_leak(data, size);
  return is_barren ? REJECT : 0;
}
