// The table of flags as --help prints it, and as a page of the manual.
#pragma once

#include <string>

namespace omforge {

std::string flags_help();
std::string flags_markdown();

}  // namespace omforge
