// The file of --customize_dtypes.
#pragma once

#include "driver/flags/arguments.h"
#include "passes/custom_dtypes.h"

namespace omforge {

// Empty without the flag.
CustomDTypes read_custom_dtypes(const Arguments& given);

}  // namespace omforge
