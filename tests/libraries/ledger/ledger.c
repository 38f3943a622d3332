/* A parser with a gate of each kind that the coverage loop has to open. */
#include "ledger.h"
#include <stdlib.h>
#include <string.h>

#define TAG(a, b, c, d) (((unsigned)(a) << 24) | ((unsigned)(b) << 16) | ((unsigned)(c) << 8) | (unsigned)(d))
#define TAG_HEAD TAG('H', 'E', 'A', 'D')
#define TAG_LOAN TAG('L', 'O', 'A', 'N')
#define STARTS(word) (size >= strlen(word) && memcmp(data, word, strlen(word)) == 0)
#define TRACING 0

enum marker { MARKER_PLAIN = 0x70, MARKER_SIGNED, MARKER_SEALED };
static const char closing[] = "closing";

static int loan(const unsigned char *data, size_t size) {
    int total = 0;
    for (size_t i = 0; i < size; i++) {
        if (data[i] & 1) total++;
        else if (data[i] & 2) total += 2;
        else if (data[i] & 4) total += 3;
        else if (data[i] & 8) total += 4;
    }
    return total;
}

static unsigned checksum(const unsigned char *data, size_t size) {
    unsigned sum = 2166136261u;
    while (size--) sum = (sum ^ *data++) * 16777619u;
    return sum;
}

static int parse_utf16(const unsigned char *data, size_t size) { return size > 5 && data[2] && !data[3] ? 16 : -16; }

int ledger_parse(const unsigned char *data, size_t size) {
    unsigned tag, sum;
    if (data == NULL) return -1;
    if (TRACING) abort();
    if (size < 4) return -2;
    if (data[0] == 0xFF && data[1] == 0xFE) return parse_utf16(data, size);
    if (STARTS("boom")) return data[size];
    if (STARTS("spin")) for (volatile int forever = 1; forever;) continue;
    if (STARTS("quit")) exit(0);
    if (STARTS(closing)) return 7;
    memcpy(&sum, data, 4);
    if (size > 8 && sum == checksum(data + 4, size - 4)) return 99;
    tag = TAG(data[0], data[1], data[2], data[3]);
    switch (tag) {
    case TAG_HEAD:
        return size > 4 && data[4] == MARKER_SEALED ? 2 : 1;
    case TAG_LOAN:
        return loan(data, size);
    default:
        return 0;
    }
}

size_t ledger_write(unsigned char *out, size_t capacity, int seed) {
    unsigned sum;
    memset(out, seed, capacity);
    sum = checksum(out + 4, capacity - 4);
    memcpy(out, &sum, 4);
    return capacity;
}

int ledger_audit(int level) { return level > 1 && level < 5 ? 1 : 0; }
