#pragma once

namespace words {

template <class Character>
concept Narrow = sizeof(Character) == 1;

int count(const char *text);

}  // namespace words
