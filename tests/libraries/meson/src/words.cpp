#include "words.hpp"

#include "letters.hpp"

int words::count(const char *text) {
    int total = 0;
    for (; *text; ++text) total += is_letter(text[0]) && !is_letter(text[1]);
    return total;
}
