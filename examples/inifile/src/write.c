#include <stdio.h>
#include <string.h>

#include "document.h"

static void write_value(FILE *out, const char *value) {
    if (!strpbrk(value, " \t\n\";#\\")) {
        fputs(value, out);
        return;
    }
    fputc('"', out);
    for (; *value; value++) {
        if (strchr("\"\\\n", *value)) fputc('\\', out);
        fputc(*value == '\n' ? 'n' : *value, out);
    }
    fputc('"', out);
}

char *ini_write(const ini_document *document) {
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out) return NULL;
    const char *section = "";
    for (const struct entry *entry = document->first; entry; entry = entry->next) {
        if (strcmp(entry->section, section) != 0) {
            section = entry->section;
            fprintf(out, "[%s]\n", section);
        }
        fprintf(out, "%s = ", entry->key);
        write_value(out, entry->value);
        fputc('\n', out);
    }
    fclose(out);
    return text;
}
