/* Cuts a byte stream into lines, and obeys the commands among them. */
#ifndef FRAMER_H
#define FRAMER_H

#include <stddef.h>

typedef struct framer framer;

/* `line` is valid during the call only, and is not terminated. */
typedef void (*framer_listener)(void *user, const char *line, size_t size);

framer *framer_create(void);
void framer_destroy(framer *self);
void framer_set_listener(framer *self, framer_listener listener, void *user);

/* Returns 0, or -1 for a bad command. */
int framer_feed(framer *self, const char *data, size_t size);

/* Only once a topic has been set: see framer_has_topic(). The text belongs to the framer. */
const char *framer_topic(const framer *self);
int framer_has_topic(const framer *self);

/* `slot` must be 0 to 3. */
int framer_counter(const framer *self, int slot);

#endif
