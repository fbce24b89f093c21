#include "passes/passes.h"

#include "ops/op.h"
#include "ops/verify.h"
#include "passes/flow.h"
#include "passes/fuse.h"
#include "support/error.h"

namespace omforge {
namespace {

constexpr Pass simplify[] = {
    {"flow", start_flow, Pass::whole_model},
    {"dead-code", remove_dead_code},
    {"common-nodes", merge_common_nodes},
    {"user-rules", apply_user_rules},
    {"formulas", fuse_formulas},
    {"moves", simplify_moves},
    {"fuse-moves", fuse_moves},
    {"fold-into-weights", fold_into_weights},
    {"siblings", fuse_siblings},
    {"user-rules", apply_user_rules},
    {"integer-layers", use_integer_layers},
};

constexpr Pass lower[] = {
    {"renumber", [](Graph& graph, PassContext&) { graph.renumber(); }, Pass::whole_model},
    {"quantizers", merge_quantizers},
    {"tied-weights", share_tied_weights},
    {"precision", choose_precision, Pass::whole_model},
    {"dead-code", remove_dead_code},
    {"casts", place_casts},
    {"pooled-features", keep_pooled_features_blocked},
    {"dead-code", remove_dead_code},
    {"layout", choose_layouts},
    {"small-channels", pack_small_channels},
    {"outputs", separate_outputs, Pass::whole_model},
    {"dead-code", remove_dead_code},
    {"group-chains", group_chains},
    {"group-vectors", group_vectors},
    {"order", [](Graph& graph, PassContext& context) { reorder(graph, context.order); }},
    {"flow", finish_flow, Pass::whole_model},
};

// A subgraph is numbered on its own meanwhile, or each would pay for side tables of the whole model.
void run_on_subgraphs(Graph& root, const Pass& pass, PassContext& context, bool can_renumber) {
  for_each_node(root, [&](Node& node) {
    for (Graph& subgraph : node.subgraphs) {
      if (can_renumber) subgraph.renumber();
      pass.run(subgraph, context);
    }
  });
  if (can_renumber) root.renumber();
}

}  // namespace

std::span<const Pass> simplify_passes() { return simplify; }
std::span<const Pass> lower_passes() { return lower; }

void run_passes(Graph& graph, std::span<const Pass> passes, PassContext& context) {
  // No pass adds the first subgraph, and a walk over a large graph costs as much as a small pass.
  const bool nests = std::ranges::any_of(graph, [](const Node& node) { return !node.subgraphs.empty(); });
  const bool can_renumber = nests && is_fixed(graph);
  for (const Pass& pass : passes) {
    pass.run(graph, context);
    if (nests && pass.scope == Pass::each_graph) run_on_subgraphs(graph, pass, context, can_renumber);
    if (!context.verify_each && &pass != &passes.back()) continue;
    try {
      verify(graph);
    } catch (const Error& error) {
      fail(Code::internal, "the graph is broken after the pass {}: {}", pass.name, error.headline());
    }
  }
}

}  // namespace omforge
