// The shapes of a model's inputs: what the model declares, and what the user says. Shared by the importers.
#pragma once

#include <functional>
#include <optional>

#include "ir/type.h"

namespace omforge {

// One item of --input_shape.
struct InputShape {
  std::string name;
  Ints sizes;  // -1 where a gear or a range decides
  bool is_range = false;
  std::vector<Bounds> ranges;  // then one for each size
};

struct DeclaredInput {
  std::string name;
  std::optional<Dims> dims;    // absent if even the rank is unknown
  bool channels_last = false;  // as its framework has them; for the sizes that an error suggests
};

// The dims of each input. Beside ranges, the sizes that the model leaves open may stay so.
// `is_inner` tells the names that the model has, but not as inputs.
std::vector<Dims> resolve_inputs(std::span<const DeclaredInput> declared, std::span<const InputShape> given,
                                 const std::function<bool(std::string_view)>& is_inner);

}  // namespace omforge
