// core, built for the chip's ARM core and embedded in this program. embed.py writes the definitions.
#pragma once

#include <string_view>

namespace omforge {

inline constexpr std::string_view device_library_entry = "OmforgeRun";

std::string_view device_library();
std::string_view device_library_name();

}  // namespace omforge
