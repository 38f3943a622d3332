#ifndef INIFILE_DOCUMENT_H
#define INIFILE_DOCUMENT_H

#include "inifile.h"

struct entry {
    char *section;
    char *key;
    char *value;
    struct entry *next;
};

struct ini_document {
    struct entry *first;
};

#endif
