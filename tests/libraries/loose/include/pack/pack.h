#include <stddef.h>

unsigned long pack_checksum(const char *data, size_t length);
int pack_digit(char character);
