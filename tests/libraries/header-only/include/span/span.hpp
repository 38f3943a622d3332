#pragma once
#include "detail/walk.hpp"

namespace span {

inline int length(const char *text) { return static_cast<int>(detail::end_of(text) - text); }

}  // namespace span
