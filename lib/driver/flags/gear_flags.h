// --dynamic_batch_size, --dynamic_image_size and --dynamic_dims, checked as atc checks them.
#pragma once

#include "driver/flags/arguments.h"
#include "import/inputs.h"
#include "om/records.h"

namespace omforge {

bool has_gears(const Arguments& given);

// `shapes` are those of --input_shape, in which -1 marks the sizes that the gears give.
om::Gears parse_gears(const Arguments& given, std::span<const InputShape> shapes);

}  // namespace omforge
