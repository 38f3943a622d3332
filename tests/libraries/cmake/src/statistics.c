#include "runs/statistics.h"

double runs_ratio(const unsigned char *data, size_t length) {
    return length ? (double)runs_expanded_size(data, length) / length : 0;
}
