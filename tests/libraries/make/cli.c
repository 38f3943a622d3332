#include "crc.h"

int main(int count, char **words) { return crc_of(words[count - 1], 1); }
