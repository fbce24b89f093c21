// The file that --flow_attrs names.
#pragma once

#include "driver/flags/arguments.h"
#include "passes/passes.h"

namespace omforge {

// Null without the flag.
std::shared_ptr<const FlowSettings> read_flow_settings(const Arguments& given);

}  // namespace omforge
