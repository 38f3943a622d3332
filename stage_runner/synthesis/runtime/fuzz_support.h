/* Shared by the harnesses in this folder: runs the calls that an input lists.
 *
 * An input is a payload, optionally followed by call records and a trailer, so any sample file is a valid input.
 *   record:  call id (2 bytes), repeats (1), number of fields (1), then each field's length (2) and bytes
 *   trailer: the records' total length (2 bytes), 0xF5, 0xC7
 * Numbers are little-endian. A missing or empty field stands for the argument's default.
 * Set FUZZ_TRACE=1 to see the calls that an input makes. */
#ifndef FUZZ_SUPPORT_H
#define FUZZ_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Bookkeeping is not the code under test: feedback from it would only fill the corpus. */
#define FUZZ_HELPER static __attribute__((unused, no_sanitize("coverage", "address", "undefined")))
#define FUZZ_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define FUZZ_BIT(type) ((uint64_t)1 << (type) % 64)
#ifdef __cplusplus
#define FUZZ_ENTRY extern "C"
#else
#define FUZZ_ENTRY
#endif
#ifndef FUZZ_OBSERVE
#define FUZZ_OBSERVE(event)
#endif

enum { FUZZ_MAX_RECORDS = 48, FUZZ_MAX_FIELDS = 24, FUZZ_MAX_REPEATS = 250, FUZZ_GUARD_ATTEMPTS = 6 };
/* A default call runs when the input has no record for its step. Of the calls that are one of a step, the last runs. */
enum { FUZZ_OPTIONAL = 0, FUZZ_DEFAULT = 1, FUZZ_ONE_OF = 2 };
enum { FUZZ_TRACE_CALLS = 1, FUZZ_TRACE_BYTES };

typedef struct {
  uint16_t id;
  void (*run)(void);
  const char *fields;    /* a letter each: object, choice, number, data, word */
  uint64_t needs, makes; /* a bit for each type of object */
  uint8_t step;          /* a pipeline runs its steps in order, whatever the order of the records */
  uint8_t presence;
  uint8_t repeats;
} fuzz_call;

typedef struct {
  const fuzz_call *calls;
  size_t count;
  int payload_percent; /* how many mutations go to the payload */
} fuzz_harness;

typedef struct {
  void *data;
  size_t size;
} fuzz_bytes;

typedef struct {
  const fuzz_call *call;
  size_t position;
  uint8_t repeats;
  fuzz_bytes fields[FUZZ_MAX_FIELDS];
} fuzz_record;

typedef struct {
  fuzz_bytes payload;
  size_t count;
  fuzz_record records[FUZZ_MAX_RECORDS];
} fuzz_program;

static struct {
  const fuzz_record *record;
  fuzz_bytes unread; /* of the payload */
  int attempt, ran, refused, stop_repeating, tracing;
  jmp_buf escape;
} fuzz;

#ifndef FUZZ_TRACE_OUTPUT
#define FUZZ_TRACE_OUTPUT(format, arguments) vfprintf(stderr, format, arguments)
#endif

FUZZ_HELPER void fuzz_print(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  FUZZ_TRACE_OUTPUT(format, arguments);
  va_end(arguments);
}
#define fuzz_trace(...) (fuzz.tracing ? fuzz_print(__VA_ARGS__) : (void)0)
#define FUZZ_RESULT(value) fuzz_trace("#result %lld\n", (long long)(value))
#define FUZZ_OFFERED(output) fuzz_trace("#offered %llx\n", (unsigned long long)(uintptr_t)(output))

FUZZ_HELPER uint64_t fuzz_little_endian(const void *bytes, size_t size) {
  uint64_t value = 0;
  for (size_t i = size < 8 ? size : 8; i-- > 0;) value = value << 8 | ((const uint8_t *)bytes)[i];
  return value;
}

FUZZ_HELPER fuzz_record *fuzz_blank(fuzz_record *record, const fuzz_call *call) {
  memset(record, 0, sizeof *record);
  record->call = call;
  record->position = FUZZ_MAX_RECORDS;
  return record;
}

/* Records of calls that this harness does not have are skipped, so harnesses can share inputs. */
FUZZ_HELPER void fuzz_decode(const fuzz_harness *harness, const uint8_t *data, size_t size, fuzz_program *program) {
  size_t length = size >= 4 && data[size - 2] == 0xF5 && data[size - 1] == 0xC7
                      ? (size_t)fuzz_little_endian(data + size - 4, 2) + 4 : 0;
  if (length > size) length = 0;
  program->payload.data = (void *)data;
  program->payload.size = size - length;
  program->count = 0;
  const uint8_t *at = data + size - length, *end = length ? data + size - 4 : at;
  for (size_t position = 0; end - at >= 4 && position < FUZZ_MAX_RECORDS; position++) {
    fuzz_record *record = fuzz_blank(&program->records[program->count], NULL);
    for (size_t i = 0; i < harness->count && !record->call; i++)
      if (harness->calls[i].id == (at[0] | at[1] << 8)) record->call = &harness->calls[i];
    record->position = position;
    record->repeats = at[2];
    int fields = at[3];
    at += 4;
    for (int field = 0; field < fields; field++) {
      if (end - at < 2 || end - at - 2 < (at[0] | at[1] << 8)) return;
      fuzz_bytes bytes = {(void *)(at + 2), (size_t)(at[0] | at[1] << 8)};
      if (field < FUZZ_MAX_FIELDS) record->fields[field] = bytes;
      at += 2 + bytes.size;
    }
    program->count += record->call != NULL;
  }
}

/* Put the records in the order of the steps, and add the default calls of each step that has none. */
FUZZ_HELPER void fuzz_complete(const fuzz_harness *harness, const fuzz_program *given, fuzz_program *program) {
  program->payload = given->payload;
  program->count = 0;
  for (int step = 0; step <= harness->calls[harness->count - 1].step; step++) {
    size_t before = program->count;
    for (size_t i = 0; i < given->count && program->count < FUZZ_MAX_RECORDS; i++) {
      if (given->records[i].call->step != step) continue;
      if (given->records[i].call->presence & FUZZ_ONE_OF) program->count = before;
      program->records[program->count++] = given->records[i];
    }
    if (program->count > before) continue;
    for (size_t i = 0; i < harness->count && program->count < FUZZ_MAX_RECORDS; i++)
      if (harness->calls[i].step == step && harness->calls[i].presence & FUZZ_DEFAULT)
        fuzz_blank(&program->records[program->count++], &harness->calls[i]);
  }
}

FUZZ_HELPER void fuzz_load(const fuzz_harness *harness, const uint8_t *data, size_t size, fuzz_program *program) {
  static fuzz_program given;
  fuzz_decode(harness, data, size, &given);
  fuzz_complete(harness, &given, program);
}

#include "fuzz_values.h"

#include "fuzz_objects.h"

/* True when the arguments are all there and `precondition` holds: the call must then be made. */
#define fuzz_ready(precondition) (!fuzz.refused && (precondition) && fuzz_start())

FUZZ_HELPER int fuzz_start(void) {
  fuzz_trace("#run\n");
  FUZZ_OBSERVE(before);
  return fuzz.ran = 1;
}

/* For error callbacks that must not return. */
FUZZ_HELPER __attribute__((noreturn)) void fuzz_escape(void) { longjmp(fuzz.escape, 1); }

FUZZ_HELPER void fuzz_invoke(const fuzz_call *call) {
#ifdef FUZZ_ERRORS_JUMP
  if (setjmp(fuzz.escape)) {
    fuzz_abandon_call();
    return;
  }
#endif
#ifdef __cpp_exceptions
  try {
    call->run();
  } catch (...) {
    fuzz_abandon_call();
  }
#else
  call->run();
#endif
}

/* When a precondition fails, older objects get their turn. */
FUZZ_HELPER int fuzz_make_call(const fuzz_record *record) {
  fuzz_bytes unread = fuzz.unread;
  int slots = fuzz_slots.count;
  fuzz.record = record;
  fuzz.ran = fuzz.refused = fuzz.stop_repeating = 0;
  for (fuzz.attempt = 0; fuzz.attempt < FUZZ_GUARD_ATTEMPTS && !fuzz.ran && !fuzz.refused; fuzz.attempt++) {
    if (!fuzz_has_room() || fuzz_slots.count > FUZZ_MAX_SLOTS - FUZZ_MAX_FIELDS) return 0;
    fuzz.unread = unread;
    fuzz_slots.picked_count = 0;
    fuzz_trace("\n#call %zu %u\n", record->position, record->call->id);
    fuzz_invoke(record->call);
  }
  if (!fuzz.ran) return 0;
  fuzz_log_call(record->call->id, fuzz_slots.count > slots);
  fuzz_trace("\n#done\n");
  FUZZ_OBSERVE(after);
  return !fuzz.stop_repeating;
}

FUZZ_HELPER int fuzz_run(const fuzz_harness *harness, const uint8_t *data, size_t size) {
  static fuzz_program program;
  static int started;
  if (!started && getenv("FUZZ_TRACE")) fuzz.tracing = FUZZ_TRACE_BYTES;
  started = 1;
  fuzz_load(harness, data, size, &program);
  fuzz.unread = program.payload;
  for (size_t i = 0; i < program.count; i++) {
    const fuzz_record *record = &program.records[i];
    int once = record->call->presence & FUZZ_ONE_OF && record->call->repeats == 1;
    int repeats = record->repeats && !once ? record->repeats : record->call->repeats;
    while (fuzz_make_call(record) && --repeats > 0) continue;
  }
  fuzz_release_temporaries(FUZZ_BEFORE_OBJECTS);
  FUZZ_OBSERVE(teardown);
  fuzz_destroy_objects();
  fuzz_release_temporaries(FUZZ_AFTER_OBJECTS);
  return 0;
}

#include "fuzz_mutator.h"

#endif
