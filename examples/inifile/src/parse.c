#include <string.h>

#include "inifile.h"

enum { MAX_NAME = 64, MAX_VALUE = 256 };

struct reader {
    const char *at;
    const char *end;
};

static int next_is(const struct reader *reader, const char *characters) {
    return reader->at < reader->end && *reader->at && strchr(characters, *reader->at);
}

static int take(struct reader *reader, const char *characters) {
    if (!next_is(reader, characters)) return 0;
    reader->at++;
    return 1;
}

static void skip_blanks(struct reader *reader) {
    while (take(reader, " \t\r")) continue;
}

/* Reads up to one of `stops`, without the blanks on either side. */
static int read_plain(struct reader *reader, const char *stops, char *out, size_t capacity) {
    size_t length = 0;
    skip_blanks(reader);
    while (reader->at < reader->end && !next_is(reader, stops)) {
        if (length + 1 == capacity) return 0;
        out[length++] = *reader->at++;
    }
    while (length > 0 && strchr(" \t\r", out[length - 1])) length--;
    out[length] = '\0';
    return 1;
}

static char unescape(char letter) {
    switch (letter) {
    case 'n': return '\n';
    case 't': return '\t';
    default: return letter;
    }
}

static int read_quoted(struct reader *reader, char *out, size_t capacity) {
    size_t length = 0;
    while (reader->at < reader->end && *reader->at != '"') {
        char character = *reader->at++;
        if (character == '\\') character = unescape(*reader->at++);
        if (length + 1 == capacity) return 0;
        out[length++] = character;
    }
    out[length] = '\0';
    return take(reader, "\"");
}

static int read_pair(struct reader *reader, ini_document *document, const char *section) {
    char key[MAX_NAME], value[MAX_VALUE];
    if (!read_plain(reader, "=\n", key, sizeof key) || !*key || !take(reader, "=")) return 0;
    skip_blanks(reader);
    int ok = take(reader, "\"") ? read_quoted(reader, value, sizeof value)
                                : read_plain(reader, ";#\n", value, sizeof value);
    return ok && ini_set(document, section, key, value) == 0;
}

static int read_line(struct reader *reader, ini_document *document, char *section) {
    skip_blanks(reader);
    if (take(reader, "[")) {
        if (!read_plain(reader, "]\n", section, MAX_NAME) || !take(reader, "]")) return 0;
    } else if (reader->at < reader->end && !next_is(reader, ";#\n")) {
        if (!read_pair(reader, document, section)) return 0;
    }
    skip_blanks(reader);
    if (take(reader, ";#"))
        while (reader->at < reader->end && *reader->at != '\n') reader->at++;
    return reader->at == reader->end || take(reader, "\n");
}

ini_document *ini_parse(const char *text, size_t length) {
    struct reader reader = {text, text + length};
    char section[MAX_NAME] = "";
    ini_document *document = ini_new();
    while (document && reader.at < reader.end) {
        if (!read_line(&reader, document, section)) {
            ini_free(document);
            return NULL;
        }
    }
    return document;
}
