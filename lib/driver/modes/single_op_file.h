// The JSON file of --singleop.
#pragma once

#include <filesystem>

#include "ge.pb.h"
#include "ir/type.h"

namespace omforge {

struct SingleOp {
  struct Port {
    std::optional<Type> type;  // absent for an optional input that is left out
    pb::TensorDescriptor desc;
    std::optional<std::string> value;  // the bytes of a constant input
  };

  std::string type;
  std::string file_stem;  // as atc names the file
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<pb::AttrEntry> attrs;

  std::string input_name(size_t slot) const { return type + "_in_" + std::to_string(slot); }
};

// A fault in any entry refuses the whole file. A size that is not fixed is left as -1, or -2 for the rank.
std::vector<SingleOp> read_single_ops(const std::filesystem::path& path);

}  // namespace omforge
