/* Runs many inputs through a libFuzzer harness, and records the profile counters that each one moved.
 *
 *     replay INPUTS RESULTS MILLISECONDS_EACH MILLISECONDS_IN_ALL [OUTPUTS]
 *
 * INPUTS and OUTPUTS hold (u32 size, bytes) pairs. RESULTS holds u32 words: the number of functions, a Layout for
 * each, and then for each input its status, microseconds and number of (counter, value) pairs, and those pairs.
 *
 * A child runs inputs until one ends it, and the next child starts after that one. A fork for every input would
 * cost twenty times as much as the input does under ASan. */
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* The compiler's own description of its per-function record, which changes between versions. */
#include <profile/InstrProfData.inc>
typedef void *IntPtrT;
enum {
#define VALUE_PROF_KIND(Enumerator, Value, Description) Enumerator = Value,
#include <profile/InstrProfData.inc>
};
typedef struct __attribute__((aligned(INSTR_PROF_DATA_ALIGNMENT))) {
#define INSTR_PROF_DATA(Type, LLVMType, Name, Initializer) Type Name;
#include <profile/InstrProfData.inc>
} ProfileData;

extern const ProfileData __start___llvm_prf_data[], __stop___llvm_prf_data[];
extern uint64_t __start___llvm_prf_cnts[], __stop___llvm_prf_cnts[];

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
__attribute__((weak)) int LLVMFuzzerInitialize(int *argc, char ***argv);

typedef struct {
    uint64_t name, hash;
    uint32_t first_counter, counters;
} Layout;

enum { FINISHED, CRASHED, HUNG };
enum { EXIT_CRASHED = 70, EXIT_HUNG, EXIT_BROKEN };
enum { TICK_MILLISECONDS = 50, MICROSECONDS_OF_A_CRASH = 3000 /* mostly the next fork */ };
enum { MOST_RESIDENT_KB = 2 << 20, LARGEST_OUTPUT = 1 << 13, MOST_OUTPUT_BYTES = 1 << 15 /* of one input */ };

/* Shared by the parent and its children. */
typedef struct {
    const uint8_t *next, *end;
    int64_t microseconds_left;
} Progress;

static int results, outputs = -1;
static size_t output_bytes;
static volatile sig_atomic_t ticks_left;

static void put(int file, const void *data, size_t size) {
    if (write(file, data, size) != (ssize_t)size) _exit(EXIT_BROKEN);
}

/* A harness's custom mutator refers to this. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size) { return size; }

/* Triage reads reports elsewhere, and printing one is slow. */
void __asan_on_error(void) { _exit(EXIT_CRASHED); }

/* Generated harnesses call this with whatever the library wrote. */
void fuzz_observe_output(const void *data, size_t size) {
    static char record[sizeof(uint32_t) + LARGEST_OUTPUT];
    if (outputs < 0 || size == 0 || size > LARGEST_OUTPUT || (output_bytes += size) > MOST_OUTPUT_BYTES) return;
    memcpy(record, &(uint32_t){size}, sizeof(uint32_t));
    memcpy(record + sizeof(uint32_t), data, size);
    put(outputs, record, sizeof(uint32_t) + size);
}

static void on_cpu_tick(int signal) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (usage.ru_maxrss > MOST_RESIDENT_KB) _exit(EXIT_CRASHED);
    if (--ticks_left < 0) _exit(EXIT_HUNG);
}

static void on_alarm(int signal) { _exit(EXIT_HUNG); }

static uint64_t cpu_microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * UINT64_C(1000000) + now.tv_nsec / 1000;
}

static uint32_t size_at(const uint8_t *input) {
    uint32_t size;
    memcpy(&size, input, sizeof size);
    return size;
}

static int is_over(volatile Progress *progress) {
    return progress->next == progress->end || progress->microseconds_left <= 0;
}

static void put_record(volatile Progress *progress, const uint32_t *record) {
    put(results, record, (3 + 2 * record[2]) * sizeof *record);
    progress->microseconds_left -= record[1];
    progress->next += sizeof(uint32_t) + size_at(progress->next);
}

static void run_inputs(volatile Progress *progress, int milliseconds) {
    uint64_t *counters = __start___llvm_prf_cnts;
    size_t count = __stop___llvm_prf_cnts - counters;
    /* What constructors and LLVMFuzzerInitialize ran belongs to every input, as it would in a process of its own. */
    uint64_t *at_start = memcpy(malloc(count * sizeof *counters), counters, count * sizeof *counters);
    uint32_t *record = malloc((3 + 2 * count) * sizeof *record);

    struct timeval tick = {.tv_usec = TICK_MILLISECONDS * 1000};
    signal(SIGPROF, on_cpu_tick);
    signal(SIGALRM, on_alarm);
    ticks_left = 1;
    setitimer(ITIMER_PROF, &(struct itimerval){tick, tick}, NULL);

    while (!is_over(progress)) {
        uint32_t size = size_at(progress->next);
        /* An exact copy, so that ASan sees a read past its end. */
        uint8_t *data = memcpy(malloc(size), progress->next + sizeof size, size);
        /* CPU time judges a hang, so a busy machine changes nothing. The alarm is for an input that blocks. */
        ticks_left = milliseconds / TICK_MILLISECONDS + 1;
        alarm(5 + milliseconds / 200);
        output_bytes = 0;
        uint64_t started = cpu_microseconds();
        LLVMFuzzerTestOneInput(data, size);
        record[1] = cpu_microseconds() - started;
        ticks_left = INT16_MAX;
        free(data);

        uint32_t *pair = record + 3;
        for (size_t index = 0; index < count; index++) {
            if (counters[index] == 0) continue;
            *pair++ = index;
            *pair++ = counters[index];
            counters[index] = at_start[index];
        }
        record[0] = FINISHED;
        record[2] = (pair - record - 3) / 2;
        put_record(progress, record);
    }
    _exit(0);
}

static void put_layout(void) {
    uint32_t count = __stop___llvm_prf_data - __start___llvm_prf_data;
    Layout *layout = malloc(count * sizeof *layout);
    for (uint32_t index = 0; index < count; index++) {
        const ProfileData *data = &__start___llvm_prf_data[index];
        const uint64_t *first = (const uint64_t *)((const char *)data + (intptr_t)data->CounterPtr);
        layout[index] = (Layout){data->NameRef, data->FuncHash, first - __start___llvm_prf_cnts, data->NumCounters};
    }
    put(results, &count, sizeof count);
    put(results, layout, count * sizeof *layout);
}

int main(int argc, char **argv) {
    if (argc < 5) _exit(EXIT_BROKEN);
    int inputs = open(argv[1], O_RDONLY), milliseconds = atoi(argv[3]);
    results = open(argv[2], O_WRONLY | O_CREAT | O_APPEND, 0644);
    if (argc > 5) outputs = open(argv[5], O_WRONLY | O_CREAT | O_APPEND, 0644);
    off_t size = lseek(inputs, 0, SEEK_END);
    const uint8_t *first = mmap(NULL, size, PROT_READ, MAP_PRIVATE, inputs, 0);
    Progress *progress = mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (first == MAP_FAILED || progress == MAP_FAILED) _exit(EXIT_BROKEN);
    *progress = (Progress){first, first + size, atoll(argv[4]) * 1000};

    int nowhere = open("/dev/null", O_WRONLY);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    argv[argc = 1] = NULL;
    if (LLVMFuzzerInitialize) LLVMFuzzerInitialize(&argc, &argv);
    put_layout();

    while (!is_over(progress)) {
        int status;
        pid_t child = fork();
        if (child == 0) run_inputs(progress, milliseconds);
        if (child < 0 || waitpid(child, &status, 0) < 0) _exit(EXIT_BROKEN);
        int code = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_CRASHED;
        if (code == EXIT_BROKEN) _exit(EXIT_BROKEN);
        if (is_over(progress)) break;
        if (code == EXIT_HUNG) put_record(progress, (uint32_t[]){HUNG, milliseconds * 1000, 0});
        else put_record(progress, (uint32_t[]){CRASHED, MICROSECONDS_OF_A_CRASH, 0});
    }
    _exit(0);
}
