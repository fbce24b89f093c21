// The grammar of --input_shape: name:1,3,224,224;other:1
#pragma once

#include "import/inputs.h"

namespace omforge {

// With gears, a size may be -1.
std::vector<InputShape> parse_input_shapes(std::string_view text, bool with_gears);

// The value of --input_shape, or of --input_shape_range, where sizes are ranges.
std::vector<InputShape> parse_input_ranges(std::string_view flag, std::string_view text);

// Whether any size is -1 or a range.
bool has_free_sizes(std::string_view text);

// Without the empty items, and the brackets around sizes, that people write and atc refuses.
std::string without_slips(std::string_view text);

}  // namespace omforge
