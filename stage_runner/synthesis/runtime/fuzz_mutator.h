/* Mutates an input as what it is: a payload and a list of calls. Part of fuzz_support.h. */

/* Weak, so that the harness also links without libFuzzer. */
FUZZ_ENTRY __attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

enum { FUZZ_MAX_FIELD_SIZE = 1024, FUZZ_MAX_INPUT = 1 << 20 };

static struct {
  const fuzz_harness *harness;
  fuzz_program program, other;
  uint64_t random;
  uint8_t fields[1 << 16], input[FUZZ_MAX_INPUT];
  size_t fields_used;
} fuzz_mutation;

FUZZ_HELPER size_t fuzz_below(size_t limit) {
  fuzz_mutation.random = fuzz_mutation.random * 6364136223846793005ULL + 1442695040888963407ULL;
  return limit ? (size_t)(fuzz_mutation.random >> 32) % limit : 0;
}

/* Gives the field a copy of its bytes that can grow. */
FUZZ_HELPER uint8_t *fuzz_edit(fuzz_bytes *field) {
  if (fuzz_mutation.fields_used + FUZZ_MAX_FIELD_SIZE > sizeof fuzz_mutation.fields) fuzz_mutation.fields_used = 0;
  uint8_t *copy = fuzz_mutation.fields + fuzz_mutation.fields_used;
  fuzz_mutation.fields_used += FUZZ_MAX_FIELD_SIZE;
  if (field->size > FUZZ_MAX_FIELD_SIZE) field->size = FUZZ_MAX_FIELD_SIZE;
  if (field->size) memmove(copy, field->data, field->size);
  return (uint8_t *)(field->data = copy);
}

FUZZ_HELPER void fuzz_set_number(fuzz_bytes *field, uint64_t value, size_t size) {
  uint8_t *bytes = fuzz_edit(field);
  for (field->size = 0; field->size < size; field->size++) bytes[field->size] = (uint8_t)(value >> 8 * field->size);
}

FUZZ_HELPER void fuzz_mutate_bytes(fuzz_bytes *field, size_t keep, size_t limit) {
  uint8_t *bytes = fuzz_edit(field);
  if (field->size == keep) bytes[field->size++] = 'a';
  if (limit < field->size) limit = field->size;
  if (limit > FUZZ_MAX_FIELD_SIZE) limit = FUZZ_MAX_FIELD_SIZE;
  field->size = keep + LLVMFuzzerMutate(bytes + keep, field->size - keep, limit - keep);
}

FUZZ_HELPER void fuzz_mutate_number(fuzz_bytes *field) {
  uint64_t value = fuzz_little_endian(field->data, field->size);
  switch (fuzz_below(12)) {
  case 0: case 1: value = fuzz_below(4); break;
  case 2: case 3: value = fuzz_below(17); break;
  case 4: value = fuzz_below(300); break;
  case 5: value = ((uint64_t)1 << fuzz_below(fuzz_below(4) ? 18 : 64)) - fuzz_below(2); break;
  case 6: value = (uint64_t)0 - 1 - fuzz_below(fuzz_below(2) ? 2 : 32); break;
  case 7: value += fuzz_below(9) - 4; break;
  case 8: value ^= (uint64_t)1 << fuzz_below(20); break;
  case 9: value = fuzz_below(2) ? fuzz_below(1 << 17) : fuzz_mutation.random; break;
  default: /* libFuzzer knows what the library compared it with */
    fuzz_set_number(field, value, value >> 32 ? 8 : 4);
    fuzz_mutate_bytes(field, 0, 0);
    return;
  }
  fuzz_set_number(field, value, value >> 32 ? 8 : 4);
}

FUZZ_HELPER int fuzz_is_letter(uint8_t byte) { return (unsigned)((byte | 32) - 'a') < 26 || (unsigned)(byte - '0') < 10; }

/* Keys have to match something: a word of the payload, or of another call. */
FUZZ_HELPER void fuzz_mutate_word(fuzz_bytes *field) {
  const fuzz_program *program = &fuzz_mutation.program;
  const uint8_t *payload = (const uint8_t *)program->payload.data;
  size_t start = fuzz_below(program->payload.size), end = start, how = fuzz_below(12);
  if (how == 0) {
    fuzz_set_number(field, 0, 1 + fuzz_below(2));
  } else if (how == 1) {
    fuzz_set_number(field, (uint64_t)"abcA01"[fuzz_below(6)], 1);
  } else if (how < 4 && program->payload.size) {
    while (start > 0 && fuzz_is_letter(payload[start - 1])) start--;
    while (end < program->payload.size && fuzz_is_letter(payload[end])) end++;
    field->data = (void *)(payload + start);
    field->size = how == 2 ? end - start : fuzz_below(program->payload.size - start + 1) % FUZZ_MAX_FIELD_SIZE;
  } else if (how == 4) {
    const fuzz_record *record = &program->records[fuzz_below(program->count)];
    const char *word = strchr(record->call->fields, 'w');
    if (word) *field = record->fields[word - record->call->fields];
  } else {
    fuzz_mutate_bytes(field, 0, 2 * field->size + (fuzz_below(8) ? 24 : 300));
  }
}

FUZZ_HELPER void fuzz_mutate_data(fuzz_bytes *field) {
  if (field->size && *(uint8_t *)field->data == FUZZ_LITERAL && fuzz_below(8)) {
    fuzz_mutate_bytes(field, 1, 2 * field->size + 24);
    return;
  }
  static const uint8_t sources[] = {FUZZ_LITERAL, FUZZ_CHUNK, FUZZ_CHUNK, FUZZ_LAST_OUTPUT, FUZZ_LAST_OUTPUT,
                                    FUZZ_LAST_OUTPUT, FUZZ_NOTHING, FUZZ_STRETCHED};
  fuzz_bytes payload = fuzz_mutation.program.payload;
  uint64_t source = sources[fuzz_below(sizeof sources)];
  uint64_t amount = fuzz_below(source == FUZZ_STRETCHED ? 1u << fuzz_below(17) : fuzz_below(2) ? 9 : payload.size + 1);
  fuzz_set_number(field, source | amount << 8, 3);
  if (source != FUZZ_LITERAL || !payload.size || payload.size >= FUZZ_MAX_FIELD_SIZE) return;
  memcpy((char *)field->data + 1, payload.data, payload.size); /* a second document, like the first */
  field->size = payload.size + 1;
}

FUZZ_HELPER void fuzz_mutate_field(fuzz_record *record, size_t index) {
  fuzz_bytes *field = &record->fields[index];
  if (field->size && !fuzz_below(16)) {
    field->size = 0;
    return;
  }
  switch (record->call->fields[index]) {
  case 'o': fuzz_set_number(field, fuzz_below(8) ? fuzz_below(4) : (size_t)FUZZ_NULL_OBJECT, 1); break;
  case 'c': fuzz_set_number(field, fuzz_below(256), 1); break;
  case 'n': fuzz_mutate_number(field); break;
  case 'w': fuzz_mutate_word(field); break;
  case 'd': fuzz_mutate_data(field); break;
  }
}

FUZZ_HELPER fuzz_record *fuzz_make_room(size_t at) {
  fuzz_program *program = &fuzz_mutation.program;
  if (program->count == FUZZ_MAX_RECORDS) program->count--;
  if (at > program->count) at = program->count;
  memmove(&program->records[at + 1], &program->records[at], (program->count++ - at) * sizeof(fuzz_record));
  return &program->records[at];
}

FUZZ_HELPER uint64_t fuzz_made_before(size_t at) {
  uint64_t made = 0;
  for (size_t i = 0; i < at && i < fuzz_mutation.program.count; i++) made |= fuzz_mutation.program.records[i].call->makes;
  return made;
}

/* Inserts the call, after calls that make the objects it needs. Returns the position that follows it. */
FUZZ_HELPER size_t fuzz_insert(const fuzz_call *call, size_t at, int depth) {
  const fuzz_harness *harness = fuzz_mutation.harness;
  int wants_fresh = strchr(call->fields, 'o') != strrchr(call->fields, 'o') ? fuzz_below(2) : !fuzz_below(6);
  for (size_t tries = 0; depth < 3 && tries < 3 * harness->count; tries++) {
    uint64_t missing = call->needs & (wants_fresh ? ~(uint64_t)0 : ~fuzz_made_before(at));
    const fuzz_call *maker = &harness->calls[fuzz_below(harness->count)];
    if (!missing) break;
    if (!(maker->makes & missing) || maker->needs & maker->makes & ~fuzz_made_before(at)) continue;
    at = fuzz_insert(maker, at, depth + 1);
    wants_fresh = 0;
  }
  fuzz_record *record = fuzz_blank(fuzz_make_room(at), call);
  for (size_t field = 0; call->fields[field]; field++)
    if (!fuzz_below(strchr("nc", call->fields[field]) ? 2 : 4)) fuzz_mutate_field(record, field);
  return at + 1;
}

FUZZ_HELPER void fuzz_mutate_calls(void) {
  const fuzz_harness *harness = fuzz_mutation.harness;
  fuzz_program *program = &fuzz_mutation.program;
  size_t at = fuzz_below(program->count), how = program->count ? fuzz_below(100) : 50;
  fuzz_record *record = &program->records[at];
  if (how < 40) {
    for (int tries = 0; tries < 4 && !strpbrk(record->call->fields, "cndw"); tries++)
      record = &program->records[fuzz_below(program->count)];
    fuzz_mutate_field(record, fuzz_below(strlen(record->call->fields)));
  } else if (how < 75) {
    /* Mostly a call that suits the objects at hand. */
    const fuzz_call *call = &harness->calls[fuzz_below(harness->count)];
    at = fuzz_below(2) ? program->count : at + fuzz_below(2);
    for (size_t tries = fuzz_below(6); tries && (!call->needs || call->needs & ~fuzz_made_before(at)); tries--)
      call = &harness->calls[fuzz_below(harness->count)];
    fuzz_insert(call, at, 0);
  } else if (how < 86) {
    memmove(record, record + 1, (--program->count - at) * sizeof(fuzz_record));
  } else if (how < 94) {
    /* Another call with the same kinds of argument. */
    for (size_t tries = 0; tries < harness->count; tries++) {
      const fuzz_call *call = &harness->calls[fuzz_below(harness->count)];
      if (call == record->call || call->needs != record->call->needs || call->makes != record->call->makes) continue;
      for (size_t field = 0, same = 1; field < FUZZ_MAX_FIELDS; field++)
        if (!(same = same && call->fields[field] && call->fields[field] == record->call->fields[field]))
          record->fields[field].size = 0;
      record->call = call;
      break;
    }
  } else if (how < 97) {
    fuzz_record copy = *record;
    *fuzz_make_room(at + fuzz_below(program->count - at + 1)) = copy;
  } else {
    record->repeats = (uint8_t)(1 + fuzz_below(fuzz_below(4) ? 8 : FUZZ_MAX_REPEATS));
  }
}

/* Appends the records and the trailer to a payload that is already in `input`; what does not fit is left out. */
FUZZ_HELPER size_t fuzz_encode(const fuzz_program *program, uint8_t *input, size_t payload_size, size_t max_size) {
  size_t size = payload_size;
  if (max_size < size + 4) return size;
  for (size_t i = 0; i < program->count; i++) {
    const fuzz_record *record = &program->records[i];
    size_t fields = strlen(record->call->fields), length = 4;
    while (fields && !record->fields[fields - 1].size) fields--;
    for (size_t field = 0; field < fields; field++) length += 2 + record->fields[field].size;
    if (size + length + 4 > max_size || size + length - payload_size > 0xFFFF) break;
    const uint8_t head[] = {(uint8_t)record->call->id, (uint8_t)(record->call->id >> 8), record->repeats, (uint8_t)fields};
    for (size_t k = 0; k < 4; k++) input[size++] = head[k];
    for (size_t field = 0; field < fields; field++) {
      input[size++] = (uint8_t)record->fields[field].size;
      input[size++] = (uint8_t)(record->fields[field].size >> 8);
      if (record->fields[field].size) memcpy(input + size, record->fields[field].data, record->fields[field].size);
      size += record->fields[field].size;
    }
  }
  const uint8_t trailer[] = {(uint8_t)(size - payload_size), (uint8_t)((size - payload_size) >> 8), 0xF5, 0xC7};
  for (size_t k = 0; k < 4; k++) input[size++] = trailer[k];
  return size;
}

FUZZ_HELPER void fuzz_begin_mutation(const fuzz_harness *harness, const uint8_t *data, size_t size, unsigned seed) {
  fuzz_mutation.harness = harness;
  fuzz_mutation.random = seed * 0x9E3779B97F4A7C15ULL;
  fuzz_mutation.fields_used = 0;
  fuzz_load(harness, data, size, &fuzz_mutation.program);
}

/* Repeats a few bytes many times: long lists and deep nesting, which small steps would take for ever to reach. */
FUZZ_HELPER size_t fuzz_stutter(uint8_t *bytes, size_t size, size_t room) {
  size_t start = fuzz_below(size), length = 1 + fuzz_below(size - start < 8 ? size - start : 8);
  size_t added = length * (16 + fuzz_below(fuzz_below(16) ? 48 : 2048));
  if (added > room - size) added = (room - size) / length * length;
  memmove(bytes + start + added, bytes + start, size - start);
  for (size_t i = length; i < added; i++) bytes[start + i] = bytes[start + i - length];
  return size + added;
}

FUZZ_HELPER size_t fuzz_finish_mutation(uint8_t *out, size_t max_size, size_t records_size, int mutate_payload) {
  fuzz_bytes payload = fuzz_mutation.program.payload;
  if (max_size > FUZZ_MAX_INPUT) max_size = FUZZ_MAX_INPUT;
  size_t room = max_size > 2 * records_size ? max_size - records_size : max_size / 2 + 1;
  if (payload.size > room) payload.size = room;
  if (payload.size) memcpy(fuzz_mutation.input, payload.data, payload.size);
  /* Payloads grow a little at a time: short ones run faster. */
  size_t all_room = room, growth = fuzz_below(16) ? 32 : payload.size / 2 + 128;
  if (room > payload.size + growth) room = payload.size + growth;
  /* Input that ends too soon is what parsers most often overrun, and libFuzzer seldom cuts at the very end. */
  if (mutate_payload && payload.size > 1 && !fuzz_below(40)) payload.size = 1 + fuzz_below(payload.size - 1);
  else if (mutate_payload && payload.size && !fuzz_below(100))
    payload.size = fuzz_stutter(fuzz_mutation.input, payload.size, all_room);
  else if (mutate_payload) payload.size = LLVMFuzzerMutate(fuzz_mutation.input, payload.size, room);
  size_t size = fuzz_encode(&fuzz_mutation.program, fuzz_mutation.input, payload.size, max_size);
  memcpy(out, fuzz_mutation.input, size);
  return size;
}

FUZZ_HELPER size_t fuzz_mutate(const fuzz_harness *harness, uint8_t *data, size_t size, size_t max_size, unsigned seed) {
  const fuzz_program *program = &fuzz_mutation.program;
  fuzz_begin_mutation(harness, data, size, seed);
  int reads_payload = 0;
  for (size_t i = 0; i < program->count; i++) reads_payload |= strchr(program->records[i].call->fields, 'd') != NULL;
  int mutate_payload = reads_payload && (int)fuzz_below(100) < harness->payload_percent;
  if (!mutate_payload) fuzz_mutate_calls();
  return fuzz_finish_mutation(data, max_size, size - program->payload.size + 64, mutate_payload);
}

/* One input's payload under the other's calls, or the calls of both. */
FUZZ_HELPER size_t fuzz_cross_over(const fuzz_harness *harness, const uint8_t *first, size_t first_size,
                                   const uint8_t *second, size_t second_size, uint8_t *out, size_t max_size,
                                   unsigned seed) {
  fuzz_program *program = &fuzz_mutation.program, *other = &fuzz_mutation.other;
  if (fuzz_mutation.random = seed, fuzz_below(8), fuzz_below(8)) return 0; /* libFuzzer would pick it half the time */
  fuzz_begin_mutation(harness, first, first_size, seed);
  fuzz_load(harness, second, second_size, other);
  size_t records_size = first_size - program->payload.size + second_size - other->payload.size + 64;
  if (fuzz_below(2)) {
    program->payload = other->payload;
  } else {
    size_t at = fuzz_below(2) ? program->count : fuzz_below(program->count + 1);
    for (size_t i = fuzz_below(other->count), end = i + 1 + fuzz_below(other->count); i < end && i < other->count; i++)
      *fuzz_make_room(at++) = other->records[i];
  }
  return fuzz_finish_mutation(out, max_size, records_size, 0);
}

#define FUZZ_ENTRY_POINTS(harness)                                                                                  \
  FUZZ_ENTRY size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {           \
    return fuzz_mutate(&harness, data, size, max_size, seed);                                                       \
  }                                                                                                                 \
  FUZZ_ENTRY size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,       \
                                              size_t second_size, uint8_t *out, size_t max_size, unsigned seed) {   \
    return fuzz_cross_over(&harness, first, first_size, second, second_size, out, max_size, seed);                  \
  }
