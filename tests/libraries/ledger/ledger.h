#ifndef LEDGER_H
#define LEDGER_H
#include <stddef.h>

int ledger_parse(const unsigned char *data, size_t size);
size_t ledger_write(unsigned char *out, size_t capacity, int seed);
int ledger_audit(int level);

static inline int ledger_is_error(int status) { return status < 0 ? 1 : 0; }
#endif
