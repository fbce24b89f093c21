// The file that --insert_op_conf names.
#pragma once

#include "driver/flags/options.h"
#include "passes/aipp.h"

namespace omforge {

// Checks all that can be checked without the model. Without the flag there are no blocks.
std::vector<AippBlock> read_aipp_config(const Options& options);

}  // namespace omforge
