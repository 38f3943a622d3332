#pragma once
#include <stddef.h>

#include "runs/version.h"

/* The size of what `length` bytes of (count, value) pairs expand to. */
size_t runs_expanded_size(const unsigned char *data, size_t length);
