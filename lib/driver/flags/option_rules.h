// atc's rules on which flags a mode needs, and which cannot go together.
#pragma once

#include "driver/flags/options.h"

namespace omforge {

void check_conflicts(const Options& options);
void check_mode(const Options& options);  // once the chip is known
void check_required(const Options& options);

// Accepts what only older releases took, and what has no effect here, but says so.
void warn_of_idle_flags(const Options& options, Messages& messages);

}  // namespace omforge
