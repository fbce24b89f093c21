// Finding the files of a model's inputs and outputs, laid out as users, msame and ais_bench have them.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace omforge {

// The files for one run.
struct Sample {
  struct File {
    std::string slot;  // by name, or empty for the next in order
    std::filesystem::path path;
  };

  std::string name;  // empty if it is the only one
  std::vector<File> files;
};

// Each word is a file, NAME=FILE or a folder, or several with commas between them.
std::vector<Sample::File> files_among(std::span<const std::string> words);

// A folder holds either input_0.npy and so on, or one input's file for each of many runs.
std::vector<Sample> find_inputs(std::span<const std::string> words);

// Likewise, for one of those runs. In a folder, at any depth, the names end with the outputs' numbers.
Sample find_outputs(std::span<const std::string> words, const Sample& inputs);

}  // namespace omforge
