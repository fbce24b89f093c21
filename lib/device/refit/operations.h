// The plain operations that keep their identity in the vendor's file, however they are spelled there.
#pragma once

#include "device/refit/compiled.h"
#include "support/text.h"

namespace omforge::refitting {

struct Operation {
  std::string_view name;
  bool pools = false;  // the compiler may build one of these out of the others
};

// Of an operator type, or a part of a kernel's name. Null for any other.
const Operation* find_operation(std::string_view type);

// Those that an op shows in its type, its members' recorded types and its kernel's name. It may do more.
std::vector<const Operation*> recorded_operations(const CompiledOp& op);

}  // namespace omforge::refitting
