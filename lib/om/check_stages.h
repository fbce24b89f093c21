// The stages of check(), and what they share.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <vector>

#include "om/model_file.h"
#include "om/queries.h"
#include "support/text.h"

namespace omforge::om {

struct Findings {
  std::vector<std::string> lines;

  template <class... Args>
  void add(fmt::format_string<Args...> text, Args&&... args) {
    lines.push_back(printable(fmt::vformat(text, fmt::make_format_args(args...))));
  }

  template <class... Args>
  void add(const pb::OpDef& op, fmt::format_string<Args...> text, Args&&... args) {
    add("{} \"{}\": {}", op.type(), op.name(), fmt::vformat(text, fmt::make_format_args(args...)));
  }
};

// An op with its references resolved. Ops are known by their step: their position in the graph.
struct LinkedOp {
  struct Input {
    int slot;
    int producer;  // an earlier step
    int output;    // of the producer
    int64_t offset;
  };

  const pb::OpDef& def;
  std::vector<Input> inputs;  // the connected ones
  std::vector<int> controls;  // the steps that it must follow
};

struct LinkedGraph {
  std::string_view name;
  std::vector<LinkedOp> ops;
  bool is_root = false;
};

// Where the outputs of an op lie.
enum class Home {
  arena,
  weights,
  elsewhere,  // in a variable, in a file of its own, or wherever the parent graph put them
};

Home home_of(const pb::OpDef& op, const LinkedGraph& graph);

// The op that runs a whole graph on our own kernels.
inline bool is_program(const pb::OpDef& op) { return op.type() == program_op_type; }

// The arena ends with a part that stands for the caller's buffers, which the runtime does not allocate.
struct Arena {
  int64_t size;
  int64_t allocated;
};

constexpr int64_t block_alignment = 512;

// Whether `size` bytes at `offset` lie within the first `limit`, whatever the numbers.
constexpr bool fits(int64_t offset, int64_t size, int64_t limit) {
  return offset >= 0 && size >= 0 && offset <= limit && size <= limit - offset;
}

// Names, edges and the lengths of lists. The stages that take the result need it free of findings.
std::vector<LinkedGraph> link_graphs(const ModelFile& file, Findings& findings);

// Tasks against the ops, their ids and the stored kernels.
void check_tasks(const ModelFile& file, Findings& findings);

// Each tensor's size, each edge's two ends, and the constants against the weights.
void check_tensors(const ModelFile& file, const std::vector<LinkedGraph>& graphs, Findings& findings);

// That everything lies in the arena, and that nothing is overwritten while it is needed.
void check_arena(const std::vector<LinkedGraph>& graphs, Arena arena, Findings& findings);

}  // namespace omforge::om
