/* A sound library with every ownership trap that a harness can fall into. */
#ifndef PANTRY_H
#define PANTRY_H

#include <stddef.h>
#include <stdio.h>

#define PANTRY_VERSION "1.2"
#define PANTRY_TRIM (1 << 0)
#define PANTRY_STRICT (1 << 3)

typedef struct pantry_item pantry_item;
typedef struct pantry_label pantry_label;
typedef enum { PANTRY_JAR, PANTRY_SHELF, PANTRY_KIND_COUNT } pantry_kind;
typedef size_t (*pantry_read_fn)(void *user, void *buffer, size_t size);

typedef struct {
  FILE *output;
  char *line;
} pantry_scribe;

/* Call it first. */
void pantry_init(void);

pantry_item *pantry_new(pantry_kind kind);
pantry_item *pantry_parse(const char *text, size_t length, int flags);
pantry_item *pantry_load(pantry_read_fn read, void *user);
void pantry_free(pantry_item *item);

pantry_kind pantry_get_kind(const pantry_item *item);
size_t pantry_count(const pantry_item *shelf);
/* Borrowed. `index` must be below pantry_count. */
pantry_item *pantry_at(const pantry_item *shelf, size_t index);
/* Takes `item` and returns 0, or returns -1 and leaves it with the caller. */
int pantry_add(pantry_item *shelf, pantry_item *item);
/* The caller owns the result. */
pantry_item *pantry_detach_last(pantry_item *shelf);
void pantry_fill(pantry_item *jar, int grams);
char *pantry_print(const pantry_item *item);
int pantry_sum(const char *layout, ...);

/* The item must outlive its label. */
pantry_label *pantry_label_new(const pantry_item *item);
int pantry_label_grams(const pantry_label *label);
void pantry_label_free(pantry_label *label);

int pantry_scribe_init_(pantry_scribe *scribe, const char *version, int struct_size);
#define pantry_scribe_init(scribe) pantry_scribe_init_((scribe), PANTRY_VERSION, (int)sizeof(pantry_scribe))
void pantry_scribe_set_output(pantry_scribe *scribe, FILE *output);
/* Needs an output. */
void pantry_scribe_flush(pantry_scribe *scribe);
void pantry_scribe_end(pantry_scribe *scribe);

int pantry_run_script(const char *command);
void pantry_set_allocator(void *(*allocate)(size_t size));
int pantry_never_built(const char *text);

#endif
