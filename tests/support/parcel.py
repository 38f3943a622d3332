"""What a good model would say about tests/libraries/parcel."""

SEALING = """\
#include <stdlib.h>
#include <string.h>
#include <parcel.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  unsigned seal = 2166136261u;
  for (size_t i = 0; i < size; i++) seal = (seal ^ data[i]) * 16777619u;
  unsigned char *parcel = malloc(size + 4);
  memcpy(parcel, &seal, 4);
  memcpy(parcel + 4, data, size);
  parcel_open(parcel, size + 4);
  free(parcel);
  return 0;
}
"""
OPENING = {"source": SEALING, "seeds": [{"content": "abc"}]}
BROKEN = OPENING | {"source": SEALING.replace("parcel_open(parcel, size + 4)", "parcel_open(parcel)")}
QUOTE = {"file": "parcel.c", "line": 20, "quote": "return items[size];"}
ANALYSIS = {"root_cause": "It reads one byte past the items.", "evidence": [QUOTE], "fix": "Read items[size - 1]."}


def sealed(items):
    seal = 2166136261
    for byte in items:
        seal = (seal ^ byte) * 16777619 % 2**32
    return seal.to_bytes(4, "little") + items


def seeds(*inputs):
    return {"seeds": [{"encoding": "hex", "content": data.hex()} for data in inputs]}


def harness(body, before=""):
    entry = "int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)"
    return (
        f"#include <stdlib.h>\n#include <string.h>\n#include <parcel.h>\n{before}\n{entry} {{\n{body}\nreturn 0;\n}}\n"
    )
