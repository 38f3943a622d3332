#pragma once

namespace span::detail {

template <class Character>
const Character *end_of(const Character *text) {
    while (*text) ++text;
    return text;
}

}  // namespace span::detail
