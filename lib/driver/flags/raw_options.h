// --raw_ge_options: flags under the graph engine's names for them, in a JSON file.
#pragma once

#include "driver/flags/arguments.h"

namespace omforge {

// Sets the flags that the file has and the command line lacks, and returns them as words.
std::vector<std::string> add_raw_options(Arguments& given);

}  // namespace omforge
