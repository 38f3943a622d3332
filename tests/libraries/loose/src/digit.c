#include "hex.h"
#include "pack/pack.h"

int pack_digit(char character) { return hex_value(character); }
