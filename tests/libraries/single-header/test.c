#define TRIM_IMPLEMENTATION
#include "trim.h"

int main(void) { return *trim_left(" "); }
