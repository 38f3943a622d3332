#ifndef PARCEL_H
#define PARCEL_H
#include <stddef.h>

/* A parcel is the FNV-1a hash of its items, in four bytes with the lowest first, and then the items. */
int parcel_open(const unsigned char *data, size_t size);

/* Counts the words of a label, which must be NUL-terminated. */
int parcel_label(const char *text);

/* `index` must be below 4. */
int parcel_rate(int index);
#endif
