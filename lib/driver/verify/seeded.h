// Inputs for a model that came without any.
#pragma once

#include "driver/run/array_files.h"
#include "ir/graph.h"

namespace omforge {

struct SeededSize {
  std::vector<Slots> guesses;  // of which the first that the model takes will do
  bool is_promised = false;    // the user gave all of it, as the upper ends
};

// Fixed shapes for inputs that may have ranges: a small size, and the upper ends.
std::vector<SeededSize> sizes_to_try(const Slots& slots);

// Values that the model could meet: indices within its tables, masks of ones and zeros, pictures in the range
// that its first nodes suggest. `input` is one of a graph as imported. The same seed gives the same values.
Tensor seeded_input(const Value& input, uint64_t seed);

// A picture for AIPP to read, and for dynamic AIPP also the settings.
struct RawImages {
  Tensor pixels;
  std::optional<Tensor> settings;
};
RawImages seeded_images(const Node& aipp, uint64_t seed);

}  // namespace omforge
