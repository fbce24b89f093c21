// The passes, and the two lists that say in which order they run.
#pragma once

#include <set>

#include "ir/graph.h"
#include "plan/order.h"
#include "rewrite/fusions.h"
#include "target/chip.h"

namespace omforge {

// Which float32 nodes become float16.
enum class Precision {
  fp16,    // all
  cube,    // convolutions and products
  mixed,   // by their type's shade
  origin,  // none
};

// In a mixed mode, white operators are narrowed, black ones are not, and grey ones follow their first input.
enum class Shade { white, grey, black };

// The user's own choices.
struct PrecisionLists {
  std::set<std::string, std::less<>> kept_nodes;
  std::set<std::string, std::less<>> kept_types;
  std::map<std::string, Shade, std::less<>> mixed;

  bool keeps(const Node& node) const;
  std::optional<Shade> shade_of(const Node& node) const;
};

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
  bool for_vendor = false;        // whose kernels may lack float32
  bool verify_each = false;
  bool small_channels = false;
  PrecisionLists lists;
  Fusions fusions;
  std::shared_ptr<const struct FlowSettings> flow;  // or null
  Order order = Order::least_memory;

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
// For this chip, and a graph of fixed shapes. The result is ready to be planned.
std::span<const Pass> lower_passes();

void run_passes(Graph& graph, std::span<const Pass> passes, PassContext& context);

void remove_dead_code(Graph& graph, PassContext& context);
void merge_common_nodes(Graph& graph, PassContext& context);
void simplify_moves(Graph& graph, PassContext& context);
void fold_into_weights(Graph& graph, PassContext& context);
// A convolution or product of dequantised tensors becomes AscendQuant, the same on int8, and AscendDequant.
void use_integer_layers(Graph& graph, PassContext& context);
void merge_quantizers(Graph& graph, PassContext& context);
void share_tied_weights(Graph& graph, PassContext& context);
void choose_precision(Graph& graph, PassContext& context);
void place_casts(Graph& graph, PassContext& context);
void keep_pooled_features_blocked(Graph& graph, PassContext& context);
void choose_layouts(Graph& graph, PassContext& context);
void pack_small_channels(Graph& graph, PassContext& context);
void group_chains(Graph& graph, PassContext& context);
void group_vectors(Graph& graph, PassContext& context);
void separate_outputs(Graph& graph, PassContext& context);

}  // namespace omforge
