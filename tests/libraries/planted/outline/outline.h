/* Nested lists of words: (one "two three" (four)). */
#ifndef OUTLINE_H
#define OUTLINE_H

#include <stddef.h>

typedef struct outline outline;

/* Returns NULL if the text is malformed. Release the result with outline_free(). */
outline *outline_parse(const char *text, size_t size);
outline *outline_new_list(void);
outline *outline_new_word(const char *word);

/* Frees the node and all that it holds. It must not be a member of a list. */
void outline_free(outline *node);

/* The caller frees the text. `node` must not be NULL. */
char *outline_print(const outline *node);

size_t outline_length(const outline *list);

/* The result belongs to the list. `index` must be less than outline_length(). */
outline *outline_at(outline *list, size_t index);

/* The list takes `member` over, and frees it if it is not a list after all. */
void outline_append(outline *list, outline *member);

/* Hands the first member back to the caller, or returns NULL. */
outline *outline_take_first(outline *list);

/* Frees the last member, if there is one. */
void outline_drop_last(outline *list);

#endif
