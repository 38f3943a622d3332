#pragma once
#include "runs/runs.h"

double runs_ratio(const unsigned char *data, size_t length);
