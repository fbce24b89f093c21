// The element types and layouts that applications pass and get, where the user asks for others than the
// model's.
#pragma once

#include "ir/graph.h"

namespace omforge {

struct PortTypes {
  struct Output {
    std::string node;
    int64_t index;
    DType dtype;
  };

  Strings half_inputs;
  std::optional<DType> all_outputs;
  std::vector<Output> outputs;
  std::vector<size_t> half_outputs;  // unless one of those two says otherwise

  // A plain one changes nothing.
  std::map<std::string, Layout> input_layouts;
  std::vector<Layout> output_layouts;
};

// Adds casts at the edges of a graph as imported. Between them it computes as before.
void retype_ports(Graph& graph, const PortTypes& types, Strings& warnings);

// Gives the edges of a lowered graph their layouts.
void lay_out_ports(Graph& graph, const PortTypes& types);

}  // namespace omforge
