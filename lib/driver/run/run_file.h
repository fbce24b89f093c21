// Running an .om file on the host, from files to files.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "om/model_file.h"

namespace omforge {

struct RunRequest {
  std::vector<std::string> inputs;  // as find_inputs() takes them
  std::string input_shape;          // of raw files, where their sizes do not tell
  std::filesystem::path output_folder;
  bool raw_outputs = false;       // .bin, not .npy
  std::vector<std::string> dump;  // source nodes' names, or patterns with * and ?
  bool profile = false;
  int repeat = 1;  // the times are those of the fastest run
};

// Writes output_0.npy and so on, and returns what to tell the user.
std::string run_file(const om::ModelFile& file, const RunRequest& request);

}  // namespace omforge
