// The flags that an .om file records.
#pragma once

#include "driver/flags/arguments.h"

namespace omforge {

// The flags of a recorded command; none, if it is one that we cannot read.
Arguments recorded_flags(std::string_view command);

}  // namespace omforge
