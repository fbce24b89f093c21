// Reading a model's inputs and outputs from NumPy's files, raw ones and text.
#pragma once

#include "driver/run/samples.h"
#include "import/inputs.h"
#include "ir/graph.h"

namespace omforge {

// An input or output, with what is needed to read a file that holds only its elements.
struct Slot {
  std::string name;
  Type type;
  bool may_be_shorter = false;  // raw images for dynamic AIPP
};

using Slots = std::vector<Slot>;

// The graph of each gear, or the graph itself if it has none.
std::vector<const Graph*> gears_of(const Graph& graph);

// The inputs for each gear, or just once without gears. With `shapes`, only for the gears that have those.
std::vector<Slots> input_slots(const Graph& graph, std::span<const InputShape> shapes = {});

// Gives the arrays in the order of the slots. The sizes of raw files choose among the gears.
std::vector<Tensor> read_inputs(const Sample& sample, std::span<const Slots> gears);

// A raw file may be longer than its slot: a device's buffer has room for the largest gear.
std::vector<Tensor> read_outputs(const Sample& sample, const Slots& slots);

}  // namespace omforge
