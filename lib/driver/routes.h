// The ways to make an output. Each takes options that are checked, and files that exist.
#pragma once

#include "driver/flags/options.h"
#include "driver/report.h"

namespace omforge {

// With our own kernels, or none. `single_op` is for om::ModelInfo.
Report compile_ourselves(const Options& options, Messages& messages, const std::string& single_op = {});

// The same for each entry of --singleop.
Report compile_single_ops(const Options& options, Messages& messages);

// Through the vendor's compiler, or its cache.
Report hand_over(const Options& options, Messages& messages);

// The first half of a hand-over, to be finished where the vendor's compiler is.
Report emit_air(const Options& options, Messages& messages);

Report refit_file(const Options& options, Messages& messages);

}  // namespace omforge
