#include <stdio.h>

int main(void) { return puts("#define LONGEST_RUN 100") < 0; }
