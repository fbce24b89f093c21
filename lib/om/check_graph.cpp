// Resolves the references inside and between graphs.
#include <algorithm>
#include <charconv>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "om/check_stages.h"
#include "om/queries.h"
#include "om/weight_files.h"

namespace omforge::om {
namespace {

using Steps = std::unordered_map<std::string_view, int>;

constexpr int control_edge = -1;

struct Edge {
  int producer;
  int output;
};

// "name:index". The name may hold colons too.
std::optional<Edge> find_edge(std::string_view text, const Steps& steps) {
  const size_t colon = text.rfind(':');
  const auto producer = steps.find(text.substr(0, colon));
  if (colon == std::string_view::npos || producer == steps.end()) return std::nullopt;
  int output = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + colon + 1, end, output);
  if (error != std::errc() || stop != end || output < control_edge) return std::nullopt;
  return Edge{producer->second, output};
}

LinkedOp link_op(const pb::GraphDef& graph, int step, const Steps& steps, Findings& findings) {
  const pb::OpDef& op = graph.op(step);
  LinkedOp linked = {.def = op};
  for (int slot = 0; slot < op.input_size(); ++slot) {
    const std::string& source = op.input(slot);
    if (source.empty()) continue;
    const std::optional<Edge> edge = find_edge(source, steps);
    if (!edge || edge->output >= graph.op(edge->producer).output_desc_size()) {
      findings.add(op, R"(input {} is "{}", which no op produces)", slot, source);
    } else if (edge->output == control_edge) {
      linked.controls.push_back(edge->producer);
    } else if (edge->producer >= step) {
      findings.add(op, R"(input {} is "{}", which is not produced before it)", slot, source);
    } else if (slot >= op.input_desc_size()) {
      findings.add(op, "input {} has no descriptor", slot);
    } else {
      const int position = static_cast<int>(linked.inputs.size());
      const int64_t offset = position < op.input_i_size() ? op.input_i(position) : -1;
      linked.inputs.push_back({slot, edge->producer, edge->output, offset});
    }
  }
  return linked;
}

void check_offset_lists(const LinkedOp& linked, Findings& findings) {
  const pb::OpDef& op = linked.def;
  if (op.input_i_size() < std::ssize(linked.inputs)) {
    findings.add(op, "it has {} inputs but {} offsets for them", linked.inputs.size(), op.input_i_size());
  }
  if (op.output_i_size() < op.output_desc_size()) {
    findings.add(op, "it has {} outputs but {} offsets for them", op.output_desc_size(), op.output_i_size());
  }
  if (op.workspace_size() != op.workspace_bytes_size()) {
    findings.add(op, "it has {} workspaces but {} sizes", op.workspace_size(), op.workspace_bytes_size());
  }
}

// The runtime finds the model's inputs by their index, and its outputs through NetOutput.
void check_ends(const LinkedGraph& root, Findings& findings) {
  const auto input_count =
      std::ranges::count_if(root.ops, [](const LinkedOp& op) { return is_input(op.def); });
  std::unordered_set<int64_t> indices;
  int net_outputs = 0;
  for (const auto& [op, inputs, controls] : root.ops) {
    if (is_input(op)) {
      if (op.input_desc().empty() || op.output_desc().empty()) findings.add(op, "it lacks a descriptor");
      const pb::AttrDef& index = attr(op.attr(), "index");
      if (index.has_i() && !(fits(index.i(), 1, input_count) && indices.insert(index.i()).second)) {
        findings.add(op, "its index {} is repeated, or is not one of the {} inputs'", index.i(), input_count);
      }
    } else if (op.type() == "NetOutput") {
      ++net_outputs;
      if (std::min(op.src_name_size(), op.src_index_size()) < std::ssize(inputs)) {
        findings.add(op, "src_name and src_index do not cover its {} inputs", inputs.size());
      }
    }
  }
  if (net_outputs != 1) findings.add("the graph has {} NetOutput ops, and needs one", net_outputs);
}

LinkedGraph link_graph(const pb::GraphDef& graph, bool planned, Findings& findings) {
  Steps steps;
  for (int step = 0; step < graph.op_size(); ++step) {
    const pb::OpDef& op = graph.op(step);
    if (!steps.emplace(op.name(), step).second) findings.add(op, "an earlier op has the same name");
  }
  LinkedGraph linked{.name = graph.name()};
  for (int step = 0; step < graph.op_size(); ++step) {
    linked.ops.push_back(link_op(graph, step, steps, findings));
    if (planned) check_offset_lists(linked.ops.back(), findings);
  }
  return linked;
}

void check_subgraph_names(const pb::ModelDef& model, Findings& findings) {
  std::unordered_set<std::string_view> subgraphs;
  for (int i = 1; i < model.graph_size(); ++i) {
    const std::string& name = model.graph(i).name();
    if (!subgraphs.insert(name).second) findings.add(R"(two subgraphs are named "{}")", name);
  }
  // Each has one parent, so a second claim is as wrong as a missing name.
  for (const pb::GraphDef& graph : model.graph()) {
    for (const pb::OpDef& op : graph.op()) {
      for (const std::string& name : op.subgraph_name()) {
        if (!name.empty() && subgraphs.erase(name) == 0) {
          findings.add(op, R"(its subgraph "{}" is missing or belongs to another op)", name);
        }
      }
    }
  }
}

}  // namespace

std::vector<LinkedGraph> link_graphs(const ModelFile& file, Findings& findings) {
  const bool planned = !file.varies();
  std::vector<LinkedGraph> graphs;
  for (const pb::GraphDef& graph : file.def().graph()) graphs.push_back(link_graph(graph, planned, findings));
  graphs.front().is_root = true;
  check_ends(graphs.front(), findings);
  check_subgraph_names(file.def(), findings);
  return graphs;
}

Home home_of(const pb::OpDef& op, const LinkedGraph& graph) {
  if (op.type() == "Const") return Home::weights;
  const bool stored_apart = op.type() == "Variable" || op.type() == "Constant" || is_file_constant(op.type());
  return stored_apart || (is_input(op) && !graph.is_root) ? Home::elsewhere : Home::arena;
}

}  // namespace omforge::om
