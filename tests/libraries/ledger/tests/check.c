#include "ledger.h"
#include <string.h>

static int accepts(const char *text) { return ledger_parse((const unsigned char *)text, strlen(text)) > 0; }

int main(void) { return !accepts("LOAN" "\x20of 12") || accepts("nothing of the kind"); }
