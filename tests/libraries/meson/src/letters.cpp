#include "letters.hpp"

bool is_letter(char character) { return (character | 32) >= 'a' && (character | 32) <= 'z'; }
