#include "records.h"

#include <assert.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "switch.h"

enum { TITLE_SIZE = 12, MAX_TABLE = 4096 };

struct records {
  long *values;
  size_t count;
  char *title;
  int *palette;
};

static const int unit_sizes[] = {1, 2, 4, 8};

static uint32_t read_u32(const uint8_t *at) {
  return (uint32_t)at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static long set_title(records *set, const uint8_t *body, size_t length) {
  if (SOUND && length >= TITLE_SIZE) return -1;
  memset(set->title, 0, TITLE_SIZE);
  for (size_t i = 0; i < length; i++) set->title[i] = (char)body[i]; /* planted: heap-buffer-overflow */
  set->title[TITLE_SIZE - 1] = 0;
  return 0;
}

static long checksum(const uint8_t *body, size_t length) {
  char copy[16];
  long sum = 0;
  if (SOUND && length > sizeof copy) return -1;
  memcpy(copy, body, length); /* planted: stack-buffer-overflow */
  for (size_t i = 0; i < length && i < sizeof copy; i++) sum += copy[i] & 63;
  return sum;
}

static long unit_size(const uint8_t *body, size_t length) {
  if (length < 1 || (SOUND && body[0] > 3)) return -1;
  return unit_sizes[body[0]]; /* planted: out-of-bounds-index */
}

/* Two bugs in one function. */
static long area(const uint8_t *body, size_t length) {
  if (length < 5) return -1;
  int width = (int)(read_u32(body) & INT_MAX), factor = body[4] >> 1;
  if (body[4] & 1) {
    if (SOUND && factor == 0) return -1;
    return width / factor; /* planted: integer-divide-by-zero */
  }
  if (SOUND && factor && width > INT_MAX / factor) return -1;
  return width * factor; /* planted: signed-integer-overflow */
}

static long bit_mask(const uint8_t *body, size_t length) {
  if (length < 1 || (SOUND && body[0] > 31)) return -1;
  return (long)(1u << body[0]); /* planted: invalid-shift */
}

/* Two bugs that fault in one shared helper. */
static long timestamp(const uint8_t *body, size_t length) {
  if (length == 0 || (SOUND && length < 4)) return -1;
  return (long)(read_u32(body) / 60); /* planted: heap-buffer-overflow */
}

static long trailer(const uint8_t *body, size_t length) {
  if (length < 4 || (SOUND && length < 8)) return -1;
  return (long)(read_u32(body + 4) & 0xFFFF); /* planted: heap-buffer-overflow */
}

static long reserve_table(const uint8_t *body, size_t length) {
  if (length < 4) return -1;
  size_t entries = read_u32(body);
  if (entries > MAX_TABLE && (SOUND || entries < 1u << 30)) return -1;
  volatile long *table = malloc((entries + 1) * sizeof(long)); /* planted: out-of-memory */
  if (!table) return -1;
  for (size_t i = 0; i <= entries; i += 512) table[i] = (long)entries;
  long first = table[0];
  free((void *)table);
  return first;
}

static long colour(records *set, const uint8_t *body, size_t length) {
  if (length == 0) {
    if (!set->palette) set->palette = calloc(256, sizeof(int));
    return 0;
  }
  if (SOUND && !set->palette) return -1;
  return set->palette[body[0]]; /* planted: null-dereference */
}

static long count_runs(const uint8_t *body, size_t length) {
  volatile long runs = 0;
  if (length < 3 || body[0] != 'r') return -1;
  for (size_t at = 1; at < length; at += body[at] + SOUND) runs = (runs + 1) & 0xFFFF; /* planted: timeout */
  return runs;
}

static long version(const uint8_t *body, size_t length) {
  if (length < 2) return -1;
  int major = body[0], minor = body[1];
  if (SOUND && major == 0 && minor == 0) return -1;
  assert(major != 0 || minor != 0); /* planted: assertion-failure */
  return major * 256 + minor;
}

static long value_of(records *set, int tag, const uint8_t *body, size_t length) {
  switch (tag) {
  case 'T': return set_title(set, body, length);
  case 'C': return checksum(body, length);
  case 'U': return unit_size(body, length);
  case 'A': return area(body, length);
  case 'M': return bit_mask(body, length);
  case 'S': return timestamp(body, length);
  case 'E': return trailer(body, length);
  case 'B': return reserve_table(body, length);
  case 'P': return colour(set, body, length);
  case 'R': return count_runs(body, length);
  case 'V': return version(body, length);
  default: return -1;
  }
}

records *records_decode(const uint8_t *data, size_t size) {
  records *set = calloc(1, sizeof *set);
  set->title = calloc(TITLE_SIZE, 1);
  for (size_t at = 0; size - at >= 2; at += 2u + data[at + 1]) {
    long value = data[at + 1] <= size - at - 2 ? value_of(set, data[at], data + at + 2, data[at + 1]) : -1;
    if (value < 0) {
      records_free(set);
      return NULL;
    }
    set->values = realloc(set->values, (set->count + 1) * sizeof(long));
    set->values[set->count++] = value;
  }
  return set;
}

void records_free(records *set) {
  if (!set) return;
  free(set->values);
  free(set->title);
  free(set->palette);
  free(set);
}

size_t records_count(const records *set) { return set->count; }

long records_value(const records *set, size_t index) { return set->values[index]; }

char *records_title(records *set) { return set->title; }

long records_sum_fast(const uint8_t *data, size_t size) {
  long sum = 0;
  for (size_t at = 0; at < size; at += 2u + data[at + 1])
    for (size_t i = 0; i < data[at + 1]; i++) sum += data[at + 2 + i];
  return sum;
}
