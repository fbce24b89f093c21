// One conversion, from options to a written file.
#pragma once

#include "driver/flags/options.h"
#include "driver/report.h"

namespace omforge {

Report convert(const Options& options, Messages& messages);

}  // namespace omforge
