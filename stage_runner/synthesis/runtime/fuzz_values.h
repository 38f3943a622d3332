/* Arguments drawn from a call's fields. Part of fuzz_support.h.
 * Buffers are exact-size heap copies, so that a read past the end shows, and live until the input is done,
 * because a library may keep pointers into them. */

enum { FUZZ_MAX_TEMPORARIES = 2048, FUZZ_MAX_HELD_BYTES = 4 << 20, FUZZ_MAX_OUTPUT = 1 << 18 };
enum { FUZZ_BEFORE_OBJECTS, FUZZ_AFTER_OBJECTS };
enum { FUZZ_LITERAL, FUZZ_CHUNK, FUZZ_LAST_OUTPUT, FUZZ_STRETCHED, FUZZ_NOTHING, FUZZ_SOURCES };
enum { FUZZ_NULLABLE = 1 };

static struct {
  struct {
    void *pointer;
    void (*release)(void *);
    int when;
  } items[FUZZ_MAX_TEMPORARIES];
  size_t count, bytes;
  int files;
} fuzz_temporaries;

/* What the library wrote last, for a later call to read: encode, then decode. */
static struct {
  uint8_t bytes[FUZZ_MAX_OUTPUT];
  size_t size;
  const void *writer;
} fuzz_last_output;

/* What read callbacks deliver, and what the other callbacks answer. */
static fuzz_bytes fuzz_source;
static int fuzz_answer;

FUZZ_HELPER int fuzz_has_room(void) {
  return fuzz_temporaries.count < FUZZ_MAX_TEMPORARIES - 4 * FUZZ_MAX_FIELDS &&
         fuzz_temporaries.bytes < FUZZ_MAX_HELD_BYTES && fuzz_temporaries.files < 8;
}

FUZZ_HELPER void *fuzz_hold(void *pointer, void (*release)(void *), int when) {
  fuzz_temporaries.items[fuzz_temporaries.count].pointer = pointer;
  fuzz_temporaries.items[fuzz_temporaries.count].release = release;
  fuzz_temporaries.items[fuzz_temporaries.count++].when = when;
  return pointer;
}

FUZZ_HELPER void fuzz_release_temporaries(int when) {
  for (size_t i = fuzz_temporaries.count; i-- > 0;) {
    if (fuzz_temporaries.items[i].when != when) continue;
    fuzz_temporaries.items[i].release(fuzz_temporaries.items[i].pointer);
    fuzz_temporaries.items[i].pointer = NULL;
  }
  if (when == FUZZ_BEFORE_OBJECTS) return;
  fuzz_temporaries.count = fuzz_temporaries.bytes = fuzz_last_output.size = fuzz_source.size = 0;
  fuzz_temporaries.files = fuzz_answer = 0;
  fuzz_last_output.writer = fuzz_source.data = NULL;
}

FUZZ_HELPER void *fuzz_zeroed(size_t size) {
  fuzz_temporaries.bytes += size;
  return fuzz_hold(calloc(size, 1), free, FUZZ_AFTER_OBJECTS);
}

FUZZ_HELPER fuzz_bytes fuzz_buffer(size_t size) {
  fuzz_bytes buffer = {fuzz_zeroed(size), size};
  return buffer;
}

/* For a pointer whose size the library does not ask for. */
FUZZ_HELPER void *fuzz_unsized(int which, fuzz_bytes start) {
  static uint64_t fuzz_unsized_area[2][2 << 20];
  memset(fuzz_unsized_area[which], 0, 1024);
  if (start.size) memcpy(fuzz_unsized_area[which], start.data, start.size < 1024 ? start.size : 1024);
  return fuzz_unsized_area[which];
}

/* ---- Numbers ---- */

FUZZ_HELPER int64_t fuzz_raw(int field, int64_t fallback) {
  fuzz_bytes bytes = fuzz.record->fields[field];
  return bytes.size ? (int64_t)fuzz_little_endian(bytes.data, bytes.size) : fallback;
}

FUZZ_HELPER int64_t fuzz_number(int field, int64_t fallback) {
  fuzz_trace("#number %d %lld\n", field, (long long)fuzz_raw(field, fallback));
  return fuzz_raw(field, fallback);
}

FUZZ_HELPER int64_t fuzz_range(int field, int64_t low, int64_t high, int64_t fallback) {
  int64_t value = fuzz_raw(field, fallback);
  if (value < low || value > high) value = low + (int64_t)((uint64_t)value % (uint64_t)(high - low + 1));
  fuzz_trace("#number %d %lld\n", field, (long long)value);
  return value;
}

FUZZ_HELPER int fuzz_nth(int position, ...) {
  va_list values;
  va_start(values, position);
  while (position-- > 0) (void)va_arg(values, int);
  int value = va_arg(values, int);
  va_end(values);
  return value;
}

/* With a limit, a value that is not between 0 and it becomes 1. */
FUZZ_HELPER double fuzz_real(int field, double limit) {
  int64_t bits = fuzz_raw(field, 1);
  double value = bits & 1 ? (double)(int32_t)bits : (int32_t)bits / 1000.0;
  if (fuzz.record->fields[field].size >= 8) memcpy(&value, &bits, sizeof value);
  if (limit && !(value >= 0 && value <= limit)) value = 1;
  fuzz_trace("#real %d %.17g\n", field, value);
  return value;
}

/* ---- Bytes and text ---- */

/* In pieces, since standard error is not buffered. */
FUZZ_HELPER void fuzz_print_bytes(const uint8_t *bytes, size_t size) {
  char digits[2048];
  for (size_t i = 0, used = 0; i < size; i++) {
    digits[used++] = "0123456789abcdef"[bytes[i] >> 4];
    digits[used++] = "0123456789abcdef"[bytes[i] & 15];
    if (used < sizeof digits && i + 1 < size) continue;
    fuzz_print("%.*s", (int)used, digits);
    used = 0;
  }
}

FUZZ_HELPER fuzz_bytes fuzz_deliver(int field, fuzz_bytes source, size_t copies, int terminated) {
  if (!source.data) {
    fuzz_trace("#null %d\n", field);
    return source;
  }
  if (terminated) source.size = strnlen((const char *)source.data, source.size);
  fuzz_bytes copy = fuzz_buffer(source.size * copies + !!terminated);
  for (size_t i = 0; i < copies && source.size; i++) memcpy((char *)copy.data + i * source.size, source.data, source.size);
  fuzz_trace("#bytes %d ", field);
  if (fuzz.tracing == FUZZ_TRACE_BYTES) fuzz_print_bytes((const uint8_t *)copy.data, copy.size);
  fuzz_trace("\n");
  return copy;
}

/* By default, what is unread of the payload; the field's first byte can name another source. */
FUZZ_HELPER fuzz_bytes fuzz_select(int field, int nullable, int terminated) {
  fuzz_bytes given = fuzz.record->fields[field], source = fuzz.unread;
  const uint8_t *rest = (const uint8_t *)given.data + !!given.size;
  size_t amount = given.size ? fuzz_little_endian(rest, given.size > 2 ? 2 : given.size - 1) : 0, copies = 1;
  switch (given.size ? *(uint8_t *)given.data : (int)FUZZ_SOURCES) {
  case FUZZ_LITERAL:
    source.data = (void *)rest;
    source.size = given.size - 1;
    break;
  case FUZZ_CHUNK:
    if (amount < source.size) source.size = amount;
    fuzz.unread.data = (char *)fuzz.unread.data + source.size;
    fuzz.unread.size -= source.size;
    fuzz.stop_repeating = !source.size;
    break;
  case FUZZ_LAST_OUTPUT:
    source.data = fuzz_last_output.bytes;
    source.size = fuzz_last_output.size;
    break;
  case FUZZ_STRETCHED:
    if (source.size) copies += 2 * amount / source.size;
    break;
  case FUZZ_NOTHING:
    source.size = 0;
    if (nullable) return fuzz_deliver(field, (source.data = NULL, source), 1, terminated);
  }
  if (!source.data) source.data = (void *)"";
  return fuzz_deliver(field, source, copies, terminated);
}

FUZZ_HELPER fuzz_bytes fuzz_data(int field, int nullable) { return fuzz_select(field, nullable, 0); }
FUZZ_HELPER char *fuzz_text(int field, int nullable) { return (char *)fuzz_select(field, nullable, 1).data; }

/* A short value such as a key. The field holds it as it is; a single zero byte means null. */
FUZZ_HELPER fuzz_bytes fuzz_short(int field, const char *fallback, int nullable, int terminated) {
  fuzz_bytes source = fuzz.record->fields[field];
  if (!source.size) {
    source.data = (void *)fallback;
    source.size = fallback ? strlen(fallback) : 0;
  } else if (nullable && source.size == 1 && !*(char *)source.data) {
    source.data = NULL;
    source.size = 0;
  }
  return fuzz_deliver(field, source, 1, terminated);
}

FUZZ_HELPER fuzz_bytes fuzz_key(int field, const char *fallback, int nullable) {
  return fuzz_short(field, fallback, nullable, 0);
}

FUZZ_HELPER char *fuzz_word(int field, const char *fallback, int nullable) {
  return (char *)fuzz_short(field, fallback, nullable, 1).data;
}

/* An array of `count` copies of one element. */
FUZZ_HELPER void *fuzz_repeat(const void *element, size_t size, size_t count) {
  char *array = (char *)fuzz_zeroed(size * count);
  for (size_t i = 0; i < count; i++) memcpy(array + i * size, element, size);
  return array;
}

/* A program that collects seeds can define this. */
FUZZ_ENTRY __attribute__((weak)) void fuzz_observe_output(const void *data, size_t size);

/* Successive outputs of one writer form one stream. */
FUZZ_HELPER void fuzz_output(const void *writer, const void *bytes, size_t size) {
  if (!writer || writer != fuzz_last_output.writer) fuzz_last_output.size = 0;
  fuzz_last_output.writer = writer;
  if (!bytes || size > FUZZ_MAX_OUTPUT - fuzz_last_output.size) return;
  memmove(fuzz_last_output.bytes + fuzz_last_output.size, bytes, size);
  fuzz_last_output.size += size;
  if (fuzz_observe_output) fuzz_observe_output(fuzz_last_output.bytes, fuzz_last_output.size);
}

/* For read callbacks. Returns how many bytes there were; the rest is zeroed. */
FUZZ_HELPER size_t fuzz_read(void *buffer, size_t size) {
  size_t given = size < fuzz_source.size ? size : fuzz_source.size;
  if (given) memcpy(buffer, fuzz_source.data, given);
  if (size > given) memset((char *)buffer + given, 0, size - given);
  if (given) fuzz_source.data = (char *)fuzz_source.data + given;
  fuzz_source.size -= given;
  return given;
}

/* ---- Files ---- */

FUZZ_HELPER void fuzz_close_stream(void *stream) { fclose((FILE *)stream); }
FUZZ_HELPER void fuzz_close_descriptor(void *descriptor) { close((int)(intptr_t)descriptor); }

FUZZ_HELPER FILE *fuzz_stream(fuzz_bytes content, const char *mode) {
  fuzz_temporaries.files++;
  return (FILE *)fuzz_hold(fmemopen(content.data, content.size, mode), fuzz_close_stream, FUZZ_AFTER_OBJECTS);
}

/* A scratch file that has no name of its own. */
FUZZ_HELPER int fuzz_descriptor(fuzz_bytes content) {
  static FILE *files[8 + FUZZ_MAX_FIELDS];
  FILE **file = &files[fuzz_temporaries.files++];
  if (!*file && !(*file = tmpfile())) abort();
  int descriptor = dup(fileno(*file));
  if (pwrite(descriptor, content.data, content.size, 0) < 0 || ftruncate(descriptor, (off_t)content.size)) abort();
  lseek(descriptor, 0, SEEK_SET);
  return (int)(intptr_t)fuzz_hold((void *)(intptr_t)descriptor, fuzz_close_descriptor, FUZZ_AFTER_OBJECTS);
}

FUZZ_HELPER char *fuzz_path(fuzz_bytes content) {
  char *path = (char *)fuzz_zeroed(32);
  snprintf(path, 32, "/dev/fd/%d", fuzz_descriptor(content));
  return path;
}

#ifdef __cplusplus
/* Keeps a C++ value alive until the input is done. */
template <typename T> static T *fuzz_box(T *value, int when) {
  return (T *)fuzz_hold((void *)value, [](void *held) { delete (T *)held; }, when);
}
#endif
