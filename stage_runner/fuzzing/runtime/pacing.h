/* Spends only the CPU that the stage has granted, and ends inputs that take too long or too much.
 *
 * Every limit is in CPU time, so neither a pause nor a busy machine can make an input look slow. */
enum { TICK_MICROSECONDS = 10000 };
enum { TIMEOUT_TICKS = 100 };
/* An input is slow once it has taken this long, and this many times as long as the corpus's inputs do on average. */
enum { SLOW_TICKS = 10, SLOW_FACTOR = 20 };
/* Slow inputs are followed to the time-out only while they have had less than one part in this many of the CPU. */
enum { PATIENCE = 25 };
/* A slow input that touches no new memory is more likely stuck. Those have an allowance that others cannot use up. */
enum { SPINNING_PAGE_FAULTS = 50, SPINNING_TICKS = 2 * TIMEOUT_TICKS };
enum { MAX_CHATTER_BYTES = 1 << 18 };

static double inherited_seconds; /* what the family had spent when this process was forked */
static volatile sig_atomic_t ticked, waiting;

static double cpu_seconds(void) {
  struct rusage children;
  struct timespec own;
  getrusage(RUSAGE_CHILDREN, &children);
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &own);
  return inherited_seconds + own.tv_sec + own.tv_nsec / 1e9 + children.ru_utime.tv_sec + children.ru_stime.tv_sec +
         (children.ru_utime.tv_usec + children.ru_stime.tv_usec) / 1e6;
}

static uint64_t page_faults(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_minflt;
}

static uint64_t peak_rss_kb(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

/* Waits for the stage's answer. Only one process of a family runs at a time. */
static void tell_stage(char event) {
  waiting = true;
  uint64_t since = now_ns();
  status->cpu_seconds = cpu_seconds();
  if (TEMP_FAILURE_RETRY(write(self.socket, &event, 1)) != 1 || TEMP_FAILURE_RETRY(read(self.socket, &event, 1)) != 1)
    _exit(EXIT_QUIETLY);
  family->started_ns += now_ns() - since;
  waiting = false;
}

static bool grant_is_spent(void) { return status->cpu_seconds >= status->granted_seconds; }

static void time_loaded_input(uint64_t ns) {
  family->loaded_inputs++;
  family->loaded_ns += ns;
}

static void limit_execution(void) {
  static uint64_t execution, ticks, faults_before;
  ticks = execution == status->executions ? ticks + 1 : 0;
  execution = status->executions;
  if (!ticks) faults_before = page_faults();
  uint64_t rss_mb = peak_rss_kb() / 1024;
  if (self.role != KEEPER && rss_mb > status->rss_limit_mb) die_reporting("out-of-memory", "(used: %luMb)", rss_mb);
  if (ticks >= TIMEOUT_TICKS) die_reporting("timeout", "after %lu seconds", ticks * TICK_MICROSECONDS / 1000000);

  uint64_t slow = SLOW_FACTOR * family->loaded_ns / (family->loaded_inputs + 1) / (TICK_MICROSECONDS * 1000);
  if (slow < SLOW_TICKS) slow = SLOW_TICKS;
  bool may_give_up = status->mutated && self.role != ALONE && task->slow_ticks * PATIENCE > task->ticks;
  bool spins = ticks >= slow && page_faults() - faults_before < SPINNING_PAGE_FAULTS;
  may_give_up &= !spins || task->spinning_ticks >= SPINNING_TICKS;
  if (ticks == slow && may_give_up && __sanitizer_acquire_crash_state()) _exit(EXIT_QUIETLY);
  if (ticks >= slow) task->slow_ticks++;
  task->spinning_ticks += spins;
}

static void on_tick(int signal) {
  int interrupted_errno = errno;
  task->ticks++;
  status->cpu_seconds = cpu_seconds();
  if (status->executing) limit_execution();
  if (lseek(STDERR_FILENO, 0, SEEK_CUR) > MAX_CHATTER_BYTES) lseek(STDERR_FILENO, 0, SEEK_SET);
  /* A pause between inputs does not upset libFuzzer's timings, so that is tried first. */
  if (ticked && !waiting && grant_is_spent()) tell_stage(PAUSED);
  ticked = true;
  errno = interrupted_errno;
}

/* The stage sends this to a process that neither runs nor ends. */
static void on_stall(int signal) {
  if (!status->executing || status->pid != getpid()) return;
  die_reporting("timeout", "after %lu seconds", (now_ns() - family->started_ns) / 1000000000);
}

static void keep_pace(void) {
  if (grant_is_spent()) tell_stage(PAUSED);
  if (!ticked) return;
  ticked = false;
  lseek(STDERR_FILENO, 0, SEEK_SET);
  /* Memory that many inputs have piled up is no fault of the next one. */
  if (self.recycle_kb && peak_rss_kb() > self.recycle_kb) _exit(EXIT_QUIETLY);
}

static void start_ticking(void) {
  struct timeval tick = {.tv_usec = TICK_MICROSECONDS};
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  status->pid = getpid();
  setitimer(ITIMER_PROF, &(struct itimerval){tick, tick}, NULL);
}

static void start_pacing(void) {
  sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART | SA_ONSTACK}, NULL);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_stall, .sa_flags = SA_RESTART | SA_ONSTACK}, NULL);
  status->cpu_seconds = cpu_seconds();
  start_ticking();
}

static void mask_ticks(int how) {
  sigset_t ticks;
  sigemptyset(&ticks);
  sigaddset(&ticks, SIGPROF);
  sigprocmask(how, &ticks, NULL);
}

/* Where glibc has it. It skips ASan's fork handlers, which are half the cost and only matter to other threads. */
__attribute__((weak)) pid_t _Fork(void);

/* The parent has no ticks until it has reaped the child. */
static pid_t fork_paced(void) {
  mask_ticks(SIG_BLOCK);
  lseek(STDERR_FILENO, 0, SEEK_SET);
  double spent = cpu_seconds();
  pid_t child = _Fork ? _Fork() : fork();
  if (child < 0) _exit(EXIT_QUIETLY);
  if (child == 0) {
    inherited_seconds = spent;
    start_ticking();
    mask_ticks(SIG_UNBLOCK);
  }
  return child;
}

struct ending {
  bool crashed, while_executing;
};

static struct ending reap(pid_t child) {
  int outcome = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &outcome, 0));
  struct ending ending = {!WIFEXITED(outcome) || WEXITSTATUS(outcome) != EXIT_QUIETLY, status->executing};
  status->pid = getpid();
  status->cpu_seconds = cpu_seconds();
  status->executing = false;
  mask_ticks(SIG_UNBLOCK);
  return ending;
}
