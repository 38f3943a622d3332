#define NEWLINE '\n'
