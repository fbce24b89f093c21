#include "passes/demands.h"

#include <set>

#include "ops/control.h"
#include "ops/cube.h"
#include "ops/op.h"

namespace omforge {
namespace {

// Where a subgraph's inputs and a branch's or loop's outputs get their contents from.
std::multimap<const Value*, const Value*> links_across_subgraphs(const Graph& graph) {
  std::multimap<const Value*, const Value*> links;
  for_each_node(graph, [&](const Node& node) {
    const bool is_loop = node.is("While");
    for (const Graph& subgraph : node.subgraphs) {
      size_t slot = 0;
      for (const Value* input : subgraph.inputs()) links.emplace(input, outer_value(node, slot++));
      const bool is_condition = is_loop && &subgraph == node.subgraphs.data();
      for (const Value& output : node.outputs) {
        links.emplace(&output, is_condition ? node.input(output.index) : subgraph.outputs()[output.index]);
      }
    }
  });
  return links;
}

bool has_weights(const Node& node) {
  return sums_products(node) &&
         (node.input(0)->constant() != nullptr || node.input(1)->constant() != nullptr);
}

void mark_feeders(const Graph& graph, bool results_feed, std::vector<bool>& feeds) {
  for (auto at = graph.end(); at != graph.begin();) {
    const Node& node = *--at;
    const auto is_feeder = [&](const Value& output) { return feeds[output.id]; };
    bool feeding = node.outputs.empty() ? results_feed
                                        : has_weights(node) || std::ranges::any_of(node.outputs, is_feeder);
    const bool outputs_feed = feeding;
    for (const Graph& subgraph : node.subgraphs) {
      mark_feeders(subgraph, outputs_feed, feeds);
      for (const Value* input : subgraph.inputs()) feeding |= feeds[input->id];
    }
    for (const Value* input : node.inputs()) {
      if (input != nullptr && feeding) feeds[input->id] = true;
    }
  }
}

}  // namespace

bool sums_products(const Node& node) { return is_cube(node) || kind_of(node) == Kind::recurrent; }

std::vector<bool> feeds_weights(const Graph& graph) {
  std::vector<bool> feeds(graph.value_count());
  mark_feeders(graph, false, feeds);
  return feeds;
}

void spread_demands(const Graph& graph, std::vector<Demand> demands, const Reach& reach,
                    std::vector<Misfit>& misfits) {
  if (demands.empty()) return;
  const auto links = links_across_subgraphs(graph);
  std::set<std::pair<size_t, Need>> seen;
  while (!demands.empty()) {
    const Demand demand = demands.back();
    const auto [value, need] = demand;
    demands.pop_back();
    if (value->type.dtype != DType::f32 || value->constant() != nullptr) continue;
    if (!reach.reaches(demand) || !seen.emplace(value->id, need).second) continue;
    const bool out_of_range = need == Need::range || need == Need::extremes;
    (out_of_range ? misfits[value->id].wide : misfits[value->id].precise) = true;

    for (auto [link, end] = links.equal_range(value); link != end; ++link)
      demands.push_back({link->second, need});
    const Node& node = *value->producer;
    if (!node.subgraphs.empty()) continue;
    for (const Value* input : node.inputs()) {
      if (input != nullptr && reach.passes(node, {input, need})) demands.push_back({input, need});
    }
  }
}

}  // namespace omforge
