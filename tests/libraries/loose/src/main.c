#include "pack/pack.h"

int main(void) { return pack_digit(0); }
