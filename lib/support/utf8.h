// Telling UTF-8 from other bytes, which names of files and of nodes may hold.
#pragma once

#include <string_view>

namespace omforge {

// The bytes of the first letter, or 0 if it is not UTF-8.
size_t letter_size(std::string_view text);

bool is_utf8(std::string_view text);

}  // namespace omforge
