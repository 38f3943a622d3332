#include "runs/runs.h"

#include "limits.inc"

size_t runs_expanded_size(const unsigned char *data, size_t length) {
    int unused;
    size_t size = 0;
    for (size_t at = 0; at + 1 < length; at += 2) size += data[at] < LONGEST_RUN ? data[at] : LONGEST_RUN;
    return size;
}
