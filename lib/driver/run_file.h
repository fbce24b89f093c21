// Running an .om file on the host, from .npy files to .npy files.
#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace omforge {

// Writes output_0.npy and so on, and returns a line about each.
std::string run_file(const std::filesystem::path& model, std::span<const std::string> inputs,
                     const std::filesystem::path& output_folder);

}  // namespace omforge
