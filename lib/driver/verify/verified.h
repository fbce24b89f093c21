// A conversion with --verify.
#pragma once

#include "driver/flags/options.h"
#include "driver/report.h"

namespace omforge {

// Takes a route only to a result that has passed, and writes the page of --report either way.
Report convert_verified(const Options& options, Messages& messages,
                        Report (*route)(const Options&, Messages&));

}  // namespace omforge
