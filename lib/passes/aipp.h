// Building image preprocessing (AIPP) into a model.
#pragma once

#include "core/aipp.h"
#include "ir/graph.h"
#include "support/error.h"

namespace omforge {

// One aipp_op of --insert_op_conf: every key, with the defaults filled in.
struct AippBlock {
  std::map<std::string, AttrValue, std::less<>> settings;

  template <class T = int64_t>
  const T& get(std::string_view key) const {
    return std::get<T>(settings.find(key)->second);
  }
  bool is_dynamic() const { return get("aipp_mode") == 2; }
  PixelFormat format() const { return static_cast<PixelFormat>(get("input_format")); }
};

[[noreturn]] void refuse_aipp(std::string_view what, std::string fix);

// Turns each block's input into raw images that an Aipp node reads, and notes on it what applications ask
// the runtime for. `format` is that of the model's inputs.
void insert_aipp(Graph& graph, std::span<const AippBlock> blocks, Format format);

// After join_gears(): makes the notes on the raw images cover all gears.
void join_aipp_notes(Graph& root, Format format);

}  // namespace omforge
