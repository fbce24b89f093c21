// The grammar of --input_shape: name:1,3,224,224;other:1
#pragma once

#include "import/inputs.h"

namespace omforge {

// A size may be -1 where gears are given. Elsewhere the advice depends on whether they could be.
enum class GearUse { given, possible, impossible };

std::vector<InputShape> parse_input_shapes(std::string_view text, GearUse gears);

// Whether any size is -1 or a range.
bool has_free_sizes(std::string_view text);

// Without the empty items, and the brackets around sizes, that people write and atc refuses.
std::string without_slips(std::string_view text);

}  // namespace omforge
