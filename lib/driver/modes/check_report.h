// check_result.json: which of a model's operators can be converted.
#pragma once

#include "driver/flags/options.h"
#include "driver/report.h"

namespace omforge {

// --mode=3. Reads the model and writes the report, then fails if an operator did.
Report check_model(const Options& options, Messages& messages);

// After a conversion has failed: writes the report if an operator is the cause.
void report_failed_operators(const Options& options, const Error& error, Messages& messages);

}  // namespace omforge
