#include "pantry.h"

#include <assert.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { CAPACITY = 8, MAX_DEPTH = 16 };

struct pantry_item {
  pantry_kind kind;
  int grams;
  size_t count;
  pantry_item *items[CAPACITY];
};

struct pantry_label {
  const pantry_item *item;
};

static void *(*allocator)(size_t);

void pantry_init(void) { allocator = malloc; }

pantry_item *pantry_new(pantry_kind kind) {
  pantry_item *item = allocator(sizeof *item);
  memset(item, 0, sizeof *item);
  item->kind = kind;
  return item;
}

void pantry_free(pantry_item *item) {
  if (item == NULL) return;
  for (size_t i = 0; i < item->count; i++) pantry_free(item->items[i]);
  free(item);
}

static pantry_item *parse_shelf(const char **at, const char *end, int flags, int depth) {
  pantry_item *shelf = pantry_new(PANTRY_SHELF);
  while (*at < end && **at != ']') {
    char letter = *(*at)++;
    pantry_item *item = NULL;
    if (letter == '[' && depth < MAX_DEPTH) {
      item = parse_shelf(at, end, flags, depth + 1);
    } else if (letter >= '0' && letter <= '9') {
      item = pantry_new(PANTRY_JAR);
      item->grams = letter - '0';
    } else if (flags & PANTRY_STRICT) {
      break;
    }
    if (item && pantry_add(shelf, item)) pantry_free(item);
  }
  if (*at < end) ++*at;
  return shelf;
}

pantry_item *pantry_parse(const char *text, size_t length, int flags) {
  return length ? parse_shelf(&text, text + length, flags, 0) : NULL;
}

pantry_item *pantry_load(pantry_read_fn read, void *user) {
  char text[64];
  return pantry_parse(text, read(user, text, sizeof text), 0);
}

pantry_kind pantry_get_kind(const pantry_item *item) { return item->kind; }
size_t pantry_count(const pantry_item *shelf) { return shelf->count; }

pantry_item *pantry_at(const pantry_item *shelf, size_t index) {
  if (index >= shelf->count) abort();
  return shelf->items[index];
}

int pantry_add(pantry_item *shelf, pantry_item *item) {
  if (shelf->kind != PANTRY_SHELF || shelf->count == CAPACITY) return -1;
  shelf->items[shelf->count++] = item;
  return 0;
}

pantry_item *pantry_detach_last(pantry_item *shelf) {
  if (!shelf->count) return NULL;
  pantry_item *item = shelf->items[--shelf->count];
  shelf->items[shelf->count] = NULL;
  return item;
}

void pantry_fill(pantry_item *jar, int grams) {
  assert(pantry_get_kind(jar) == PANTRY_JAR);
  jar->grams = grams * 1000 / 1000;
}

static void print(const pantry_item *item, FILE *stream) {
  if (item->kind == PANTRY_JAR) {
    fprintf(stream, "%d", item->grams);
    return;
  }
  fputc('[', stream);
  for (size_t i = 0; i < item->count; i++) print(item->items[i], stream);
  fputc(']', stream);
}

char *pantry_print(const pantry_item *item) {
  char *text;
  size_t size;
  FILE *stream = open_memstream(&text, &size);
  print(item, stream);
  fclose(stream);
  return text;
}

int pantry_sum(const char *layout, ...) {
  va_list values;
  int sum = 0;
  va_start(values, layout);
  for (; *layout; layout++) sum += *layout == 's' ? (int)strlen(va_arg(values, char *)) : va_arg(values, int);
  va_end(values);
  return sum;
}

pantry_label *pantry_label_new(const pantry_item *item) {
  pantry_label *label = malloc(sizeof *label);
  label->item = item;
  return label;
}

int pantry_label_grams(const pantry_label *label) { return label->item->grams; }
void pantry_label_free(pantry_label *label) { free(label); }

int pantry_scribe_init_(pantry_scribe *scribe, const char *version, int struct_size) {
  if (strcmp(version, PANTRY_VERSION) || struct_size != sizeof *scribe) abort();
  scribe->output = NULL;
  scribe->line = strdup("pantry\n");
  return 0;
}

void pantry_scribe_set_output(pantry_scribe *scribe, FILE *output) { scribe->output = output; }
void pantry_scribe_flush(pantry_scribe *scribe) { fputs(scribe->line, scribe->output); }
void pantry_scribe_end(pantry_scribe *scribe) { free(scribe->line); }

int pantry_run_script(const char *command) { return system(command); }
void pantry_set_allocator(void *(*allocate)(size_t)) { allocator = allocate; }
