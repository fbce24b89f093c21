// The passes, and the two lists that say in which order they run.
#pragma once

#include "ir/graph.h"
#include "target/chip.h"

namespace omforge {

enum class Precision { fp16, origin };

// A node that stays in float32 for a reason of its own, rather than because its neighbours do.
struct KeptWide {
  std::string node;
  std::string_view reason;
};

struct PassContext {
  const Family* chip = nullptr;
  Precision precision = Precision::fp16;
  bool protect = true;            // keep in float32 what float16 would break
  bool read_all_weights = false;  // see suits_half()
  bool verify_each = false;

  // What choose_precision() decided.
  std::vector<KeptWide> causes;
  std::vector<std::string> wide_nodes;
};

struct Pass {
  std::string_view name;
  void (*run)(Graph&, PassContext&);
  enum { each_graph, whole_model } scope = each_graph;
};

// For any chip. The result has no layouts and the model's own types.
std::span<const Pass> simplify_passes();
// For this chip. The result is ready to be planned.
std::span<const Pass> lower_passes();

void run_passes(Graph& graph, std::span<const Pass> passes, PassContext& context);

void remove_dead_code(Graph& graph, PassContext& context);
void merge_common_nodes(Graph& graph, PassContext& context);
void simplify_moves(Graph& graph, PassContext& context);
void fold_into_weights(Graph& graph, PassContext& context);
void choose_precision(Graph& graph, PassContext& context);
void choose_layouts(Graph& graph, PassContext& context);
void separate_outputs(Graph& graph, PassContext& context);

}  // namespace omforge
