// The files in which an AIR model keeps weights.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace omforge::air {

// TorchAir records the path that it wrote to. The file lies under the model's folder, wherever that has gone
// since. Gives its place there.
std::filesystem::path moved_with_model(const std::filesystem::path& recorded,
                                       const std::filesystem::path& folder);

// Relative to the model's folder, in order. It reads no weights, and works on a model that we cannot import.
std::vector<std::filesystem::path> weight_files(std::string_view model_bytes,
                                                const std::filesystem::path& folder);

}  // namespace omforge::air
