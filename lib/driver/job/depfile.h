// Dependencies, in the syntax that Make and Ninja share.
#pragma once

#include "driver/job/job_files.h"

namespace omforge {

// The target also depends on this program.
std::string depfile_text(const std::filesystem::path& target, const Paths& inputs);

}  // namespace omforge
