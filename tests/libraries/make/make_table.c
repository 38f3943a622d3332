#include <stdio.h>

int main(void) {
    for (int byte = 0; byte < 256; byte++) {
        int crc = byte;
        for (int bit = 0; bit < 8; bit++) crc = (crc << 1 ^ (crc & 128 ? 7 : 0)) & 255;
        printf("%d,\n", crc);
    }
    return 0;
}
