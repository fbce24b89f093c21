// The modes that only read a file: 1, 5 and 6.
#pragma once

#include "driver/flags/options.h"
#include "driver/report.h"

namespace omforge {

Report describe_file(const Options& options, Messages& messages);

}  // namespace omforge
