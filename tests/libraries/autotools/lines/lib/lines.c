#include "lines.h"

#include <string.h>

#include "config.h"
#include "newline.h"

#if !defined HAVE_MEMCHR || defined HAVE_NO_SUCH_FUNCTION
#error A probe got the wrong answer.
#endif

size_t lines_count(const char *text, size_t length) {
    size_t count = 0;
    for (const char *at = text; (at = memchr(at, NEWLINE, length - (at - text))); at++) count++;
    return count;
}
