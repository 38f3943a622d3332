#include <stddef.h>
#include <stdint.h>

int ladder(const uint8_t *data, size_t size);
int flat(const uint8_t *data, size_t size);
int tally(const uint8_t *data, size_t size);
int shallow(const uint8_t *data, size_t size);
int trouble(const uint8_t *data, size_t size);
int locked(const uint8_t *data, size_t size);
int behind_lock(const uint8_t *data, size_t size);
