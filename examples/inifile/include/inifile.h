#ifndef INIFILE_H
#define INIFILE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ini_document ini_document;

/* Returns an empty document, or NULL when out of memory. Release it with ini_free(). */
ini_document *ini_new(void);

/* Parses `length` bytes, which need no terminator. Returns NULL on a syntax error. Release the result with ini_free(). */
ini_document *ini_parse(const char *text, size_t length);

void ini_free(ini_document *document);

/* The number of keys, over all sections. */
size_t ini_count(const ini_document *document);

/* Returns a key's value, or NULL. The document owns it, and it is valid until the document changes. */
const char *ini_get(const ini_document *document, const char *section, const char *key);

/* Returns `fallback` unless the key's value is a whole number. */
long ini_get_long(const ini_document *document, const char *section, const char *key, long fallback);

/* Adds or replaces a key, copying its arguments. Returns 0, or -1 when out of memory. */
int ini_set(ini_document *document, const char *section, const char *key, const char *value);

/* Returns 0, or -1 if there is no such key. */
int ini_remove(ini_document *document, const char *section, const char *key);

/* Returns the document as text, or NULL when out of memory. The caller releases it with free(). */
char *ini_write(const ini_document *document);

#ifdef __cplusplus
}
#endif

#endif
