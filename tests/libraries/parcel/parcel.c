/* A parser behind a checksum that no fuzzer solves, as only scrambled values are compared. It has one bug. */
#include "parcel.h"
#include <stdlib.h>
#include <string.h>

__attribute__((noinline)) unsigned parcel_scramble(unsigned value) {
    value *= 2654435761u;
    return (value ^ (value >> 15)) * 2246822519u;
}

static unsigned hash(const unsigned char *data, size_t size) {
    unsigned sum = 2166136261u;
    while (size--) sum = (sum ^ *data++) * 16777619u;
    return sum;
}

static int weigh(const unsigned char *items, size_t size) {
    int weight = 0;
    if (size == 7 && parcel_scramble(hash(items, size)) == parcel_scramble(hash((const unsigned char *)"fragile", 7)))
        return items[size];
    for (size_t i = 0; i < size; i++) {
        if (items[i] == 'a') weight += 1;
        else if (items[i] == 'b') weight += 2;
        else if (items[i] == 'c') weight += 3;
    }
    return weight;
}

int parcel_open(const unsigned char *data, size_t size) {
    unsigned seal;
    if (size < 5) return -1;
    memcpy(&seal, data, 4);
    if (parcel_scramble(seal) != parcel_scramble(hash(data + 4, size - 4))) return -2;
    return weigh(data + 4, size - 4);
}

int parcel_label(const char *text) {
    int words = 0;
    for (; *text; text++)
        if (*text == ' ') words++;
    return words;
}

int parcel_rate(int index) {
    static const int rates[4] = {1, 2, 3, 4};
    return index < 0 || index > 3 ? 0 : rates[index];
}
