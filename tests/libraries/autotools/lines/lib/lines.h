#include <stddef.h>

size_t lines_count(const char *text, size_t length);
