// A conversion with --verify.
#pragma once

#include "driver/flags/options.h"
#include "driver/report.h"

namespace omforge {

struct Verdict;

bool wants_verification(const Options& options);

// Takes a route only to a result that has passed, and writes the page of --report either way.
Report convert_verified(const Options& options, Messages& messages,
                        Report (*route)(const Options&, Messages&));

// Writes the page of --report, if there is one, for the last of the report's files.
void write_page(const Options& options, Report& report, const Verdict* verdict, Messages& messages);

}  // namespace omforge
