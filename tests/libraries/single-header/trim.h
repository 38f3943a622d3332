#ifndef TRIM_H
#define TRIM_H
const char *trim_left(const char *text);
#endif

#ifdef TRIM_IMPLEMENTATION
const char *trim_left(const char *text) {
    while (*text == ' ') text++;
    return text;
}
#endif
