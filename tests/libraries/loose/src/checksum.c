#include <pack/pack.h>
#include <zlib.h>

unsigned long pack_checksum(const char *data, size_t length) { return adler32(1, (const Bytef *)data, length); }
