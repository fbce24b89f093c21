// The files that a command line reads and writes, as far as can be told without running it.
#pragma once

#include <filesystem>

#include "driver/flags/arguments.h"

namespace omforge {

using Paths = std::vector<std::filesystem::path>;

// What the flags name as inputs. Nothing is opened, and the files need not exist.
Paths files_named(const Arguments& given);

// The files that the model itself names for its weights, and that exist. It need not be one that we can
// import.
Paths weights_beside_model(const Arguments& given);

// What the flags name, with the files under any folder among them, and those weights. All exist.
Paths files_read(const Arguments& given);

// The files that change when the vendor's compiler is upgraded.
Paths files_of_compiler(const std::filesystem::path& atc);

// The results that belong to this command alone; not a cache, nor the reports that every run overwrites.
Paths files_written(const Arguments& given);

// Refuses a command whose results would replace one of `inputs`, or each other.
void refuse_clashes(const Arguments& given, const Paths& inputs);

}  // namespace omforge
