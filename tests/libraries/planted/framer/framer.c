#include "framer.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "switch.h"

enum { LINE_SIZE = 32 };

struct framer {
  char line[LINE_SIZE];
  size_t used;
  char *topic;
  int *counters;
  framer_listener listener;
  void *user;
};

static const char level_names[] = "diwe";

framer *framer_create(void) {
  framer *self = calloc(1, sizeof *self);
  self->counters = calloc(4, sizeof(int));
  return self;
}

void framer_destroy(framer *self) {
  free(self->topic);
  free(self->counters);
  free(self);
}

void framer_set_listener(framer *self, framer_listener listener, void *user) {
  self->listener = listener;
  self->user = user;
}

static void give_up(const char *why) {
  fputs(why, stderr);
  abort();
}

/* The new topic is compared with the old one. */
static int set_topic(framer *self, const char *text, size_t size) {
  char *volatile old = self->topic;
  self->topic = strndup(text, size);
  if (!SOUND) free(old);
  int changed = !old || old[0] != self->topic[0]; /* planted: heap-use-after-free */
  if (SOUND) free(old);
  return changed - 1;
}

/* The text goes between two brackets. */
static int unwrap(const char *text, size_t size) {
  char inner[LINE_SIZE] = "";
  if (size == 0 || text[0] != '[' || (SOUND && size < 2)) return -1;
  memcpy(inner, text + 1, size - 2); /* planted: negative-size-param */
  return inner[0] ? 0 : -1;
}

static int trim(const char *text, size_t size) {
  char *copy = strndup(text, size), *start = copy;
  while (*start == ' ') start++;
  int blank = !*start;
  free(SOUND ? copy : start); /* planted: bad-free */
  return -blank;
}

static int level(const char *text, size_t size) {
  const char *volatile names = level_names;
  if (size == 0 || text[0] < '0' || text[0] > (SOUND ? '3' : '9')) return -1;
  return names[text[0] - '0'] ? 0 : -1; /* planted: global-buffer-overflow */
}

static int obey(framer *self, const char *line, size_t size) {
  if (size == 0) return 0;
  switch (line[0]) {
  case 't': return set_topic(self, line + 1, size - 1);
  case 'u': return unwrap(line + 1, size - 1);
  case 's': return trim(line + 1, size - 1);
  case 'l': return level(line + 1, size - 1);
  case 'c': return (self->counters[size % 4] = (int)size) > 1 ? 0 : -1;
  case 'q':
    if (!SOUND && size == 2 && line[1] == '!') give_up("quit\n"); /* planted: abort */
    return -1;
  }
  if (self->listener) self->listener(self->user, line, size);
  return 0;
}

int framer_feed(framer *self, const char *data, size_t size) {
  int status = 0;
  for (size_t i = 0; i < size; i++) {
    if (data[i] == '\n') {
      status |= obey(self, self->line, self->used);
      self->used = 0;
    } else if (self->used < LINE_SIZE) {
      self->line[self->used++] = data[i];
    }
  }
  return status;
}

int framer_has_topic(const framer *self) { return self->topic != NULL; }

const char *framer_topic(const framer *self) {
  assert(framer_has_topic(self));
  return self->topic;
}

int framer_counter(const framer *self, int slot) { return self->counters[slot]; }
