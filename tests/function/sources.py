"""Small trees whose functions each pose one problem."""

NOTE_H = """#include <stddef.h>
/* Gives the number of fields, or -1. */
int note_parse(const unsigned char *data, size_t size);
int note_checksum(const char *text);
int note_escape_kind(const char *at);
"""
NOTE_C = """#include <stdlib.h>
#include <string.h>
#include "note.h"
#define NAME_BYTES 8
struct reader { const unsigned char *bytes; size_t length; size_t offset; };
static int configured;

/* Copies a name that may be longer than its buffer. */
static int read_name(const unsigned char *name, size_t length) {
  char *copy = malloc(NAME_BYTES);
  size_t used = 0;
  while (used < length && name[used] != ';') {
    copy[used] = (char)name[used];
    used++;
  }
  int result = used && copy[0] == 'x';
  free(copy);
  return result;
}

static int read_pair(const unsigned char *pair, size_t length) {
  if (pair[0] == '-') return -(int)length;
  return pair[1] > 'a' ? 1 : 2;
}

static int skip_blanks(struct reader *in) {
  while (in->offset < in->length && in->bytes[in->offset] == ' ') in->offset++;
  return in->offset < in->length;
}

static int helper(const char *text) { return text[0] == '#'; }

int note_option(const char *name) {
  if (!configured) return 0;
  if (name[0] == 'a') return 1;
  return name[0] == 'b' ? 2 : 3;
}
void note_configure(void) { configured = 1; }

int note_parse(const unsigned char *data, size_t size) {
  struct reader in = {data, size, 0};
  if (size < 3 || !skip_blanks(&in) || helper("")) return -1;
  if (data[0] == 'N') return read_name(data + 1, size - 1);
  return data[0] == 'P' ? read_pair(data + 1, size - 1) : 0;
}
"""
CHECKSUM_C = """#include "note.h"
static int helper(int sum, char next) { return (sum * 3 + next) % 251; }
#ifdef NOTE_FAST
int note_checksum(const char *text) { return 0; }
#else
int note_checksum(const char *text) {
  int sum = 0;
  for (; *text; text++) sum = helper(sum, *text);
  return sum;
}
#endif
#define NAMED(suffix) wide_##suffix
int NAMED(length)(const char *text) { return text[0] ? 2 : 0; }
"""
ESCAPES_C = """#include "note.h"
int note_escape_kind(const char *at) { return at[1] == 'n' ? at[0] : 0; }
int note_first_escape(const char *text) { return text[0] == '%' ? note_escape_kind(text) : 0; }
"""
LIBRARY = {"escapes.c": ESCAPES_C, "note.h": NOTE_H, "note.c": NOTE_C, "checksum.c": CHECKSUM_C}

# Its headers need a configuration that is not there, so no file of it compiles whole.
UNBUILDABLE = {
    "include/base.h": """#if !defined(BOARD)
#error choose a board
#endif
#define __hot
#define is_digit(c) ((c) >= '0' && (c) <= '9')
#define barrier() asm volatile("cli")
typedef unsigned char byte;
struct unit;
struct table { struct unit *owner; int scale; };
struct table *find_table(const char *name);
int digit_value(byte c);
""",
    "lib/digits.c": """#include <base.h>
int digit_value(byte c)
{
\treturn is_digit(c) ? c - '0' : -1;
}
""",
    "lib/options.c": """#include <base.h>

static int __hot scaled(const char *text)
{
\tint value = digit_value(text[0]);
\tbarrier();
\tif (value < 0)
\t\treturn 0;
\tif (value > 7)
\t\treturn find_table(text)->scale;
\treturn value;
}

int set_option(const char *text) { return scaled(text); }
""",
}

# It compiles, but needs a library that is not installed.
UNLINKABLE = {
    "gate.h": "#include <stddef.h>\nint gate_open(const unsigned char *data, size_t size);\n",
    "gate.c": """#include "gate.h"
extern int vendor_is_invalid(const unsigned char *data, size_t size);
int gate_open(const unsigned char *data, size_t size) {
  if (size < 2 || data[0] != 'G') return 0;
  if (vendor_is_invalid(data, size)) return -1;
  return data[data[1]];
}
""",
}

OPTIONAL = """int note_version(void) { return 1; }
#ifdef NOTE_TRACING
int note_trace(const char *text) {
  if (text[0] == '!') return note_version();
  return 0;
}
#endif
"""
