/* A decoder for tagged binary records: a tag byte, a length byte, then that many bytes. */
#ifndef RECORDS_H
#define RECORDS_H

#include <stddef.h>
#include <stdint.h>

typedef struct records records;

/* Returns NULL if the data is malformed. Release the result with records_free(). */
records *records_decode(const uint8_t *data, size_t size);
void records_free(records *set);

/* `set` must not be NULL. */
size_t records_count(const records *set);

/* `index` must be less than records_count(). */
long records_value(const records *set, size_t index);

/* The title belongs to `set`, and must not be freed. */
char *records_title(records *set);

/* Adds up the records without looking at their lengths. It is not protected against malformed input. */
long records_sum_fast(const uint8_t *data, size_t size);

#endif
