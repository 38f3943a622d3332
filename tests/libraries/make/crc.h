#include <stddef.h>

unsigned char crc_of(const char *data, size_t length);
