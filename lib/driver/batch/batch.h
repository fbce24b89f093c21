// Many conversions at once, in a few worker processes.
#pragma once

#include "driver/flags/arguments.h"
#include "driver/messages.h"

namespace omforge {

// Runs every job that it can, and then throws if any failed. It forks, so no thread may have been started.
void run_batch(std::string_view program, const Arguments& given, Messages& messages);

}  // namespace omforge
