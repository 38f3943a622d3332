#include "document.h"

#include <stdlib.h>
#include <string.h>

static int matches(const struct entry *entry, const char *section, const char *key) {
    return strcmp(entry->section, section) == 0 && strcmp(entry->key, key) == 0;
}

/* The link that points at a key's entry, or the one at the end of the list. */
static struct entry **find_link(ini_document *document, const char *section, const char *key) {
    struct entry **link = &document->first;
    while (*link && !matches(*link, section, key)) link = &(*link)->next;
    return link;
}

static struct entry *free_entry(struct entry *entry) {
    struct entry *next = entry->next;
    free(entry->section);
    free(entry->key);
    free(entry->value);
    free(entry);
    return next;
}

ini_document *ini_new(void) { return calloc(1, sizeof(ini_document)); }

void ini_free(ini_document *document) {
    if (!document) return;
    while (document->first) document->first = free_entry(document->first);
    free(document);
}

size_t ini_count(const ini_document *document) {
    size_t count = 0;
    for (const struct entry *entry = document->first; entry; entry = entry->next) count++;
    return count;
}

const char *ini_get(const ini_document *document, const char *section, const char *key) {
    for (const struct entry *entry = document->first; entry; entry = entry->next)
        if (matches(entry, section, key)) return entry->value;
    return NULL;
}

long ini_get_long(const ini_document *document, const char *section, const char *key, long fallback) {
    const char *value = ini_get(document, section, key);
    if (!value || !*value) return fallback;
    char *end;
    long number = strtol(value, &end, 0);
    return *end ? fallback : number;
}

int ini_set(ini_document *document, const char *section, const char *key, const char *value) {
    struct entry *entry = calloc(1, sizeof *entry);
    if (!entry) return -1;
    entry->section = strdup(section);
    entry->key = strdup(key);
    entry->value = strdup(value);
    if (!entry->section || !entry->key || !entry->value) {
        free_entry(entry);
        return -1;
    }
    struct entry **link = find_link(document, section, key);
    if (*link) entry->next = free_entry(*link);
    *link = entry;
    return 0;
}

int ini_remove(ini_document *document, const char *section, const char *key) {
    struct entry **link = find_link(document, section, key);
    if (!*link) return -1;
    *link = free_entry(*link);
    return 0;
}
