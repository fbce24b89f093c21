// The grammar of --input_shape: name:1,3,224,224;other:1
#pragma once

#include "import/inputs.h"

namespace omforge {

std::vector<InputShape> parse_input_shapes(std::string_view text);

}  // namespace omforge
