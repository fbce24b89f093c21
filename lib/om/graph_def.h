// Our graph as the vendor's GraphDef, for .om and AIR files.
#pragma once

#include <functional>

#include "om/records.h"
#include "plan/plan.h"

namespace omforge::om {

class WeightFiles;

// One more op, which runs the whole graph from a program among the weights. The other ops have no tasks.
struct ProgramOp {
  std::string library_name;
  Range program;  // among the weights
};

struct GraphOptions {
  std::string name;
  Format input_format = Format::nchw;  // only a label
  const MemoryPlan* plan = nullptr;    // without one, constants are written inline, as AIR has them
  const ProgramOp* program_op = nullptr;
  // For AIR: may put a constant in a file of its own, and then gives that file's relative path.
  std::function<std::string(const Weight&)> store_apart;
  std::function<std::string(const Weight&)> stand_in;  // for an inline constant's bytes, to be replaced later
  bool omit_data = false;                              // of constants, for a reader who wants only the graph
  bool varies = false;                                 // the plan places only the constants
  bool is_part = false;                                // that a PartitionedCall names
  const WeightFiles* weight_files = nullptr;           // if the plan has external weights
};

struct GraphDef {
  Strings graphs;  // the root, then the subgraphs
  Interface interface;
  std::string program_op_name;
  int64_t program_op_id = 0;
  size_t program_address_count = 0;  // its inputs and outputs
};

// A constant as a file holds it: rounded, laid out and padded.
std::string stored_bytes(const Weight& weight);

GraphDef encode_graph(const Graph& graph, const GraphOptions& options);

}  // namespace omforge::om
