#include "crc.h"

#if defined LIED || defined NDEBUG
#error A probe got the wrong answer, or assertions are off.
#endif

static const unsigned char table[256] = {
#include "table.inc"
};

unsigned char crc_of(const char *data, size_t length) {
    unsigned char crc = 0;
    while (length--) crc = table[crc ^ (unsigned char)*data++];
    return crc;
}
