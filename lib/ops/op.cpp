#include "ops/op.h"

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "ops/names.h"
#include "support/error.h"

namespace omforge {
namespace {

// A signature is parsed when it is first needed: a run uses few of them.
struct Entry {
  Op op{};
  std::atomic<bool> parsed = false;
};

std::unordered_map<std::string_view, Entry>& table() {
  // Never destroyed, since an idle core may still be parsing rules when the process exits.
  static auto& entries = *new auto([] {
    std::unordered_map<std::string_view, Entry> result(256);
    for (const auto family : {aipp_ops, attention_ops, control_ops, cube_ops, elementwise_ops, graph_ops,
                              group_ops, image_ops, index_ops, move_ops, norm_ops, pool_ops, quantize_ops,
                              recurrent_ops, reduce_ops, sample_ops, sizes_ops, suppress_ops}) {
      for (const OpDef& def : family())
        result[def.signature.substr(0, def.signature.find('('))].op.def = &def;
    }
    return result;
  }());
  return entries;
}

void check_inputs(const Node& node) {
  const std::vector<Port>& ports = node.op->inputs;
  const bool repeated = !ports.empty() && ports.back().count == Port::repeated;
  require(repeated || node.inputs().size() <= ports.size(), "{} inputs are too many", node.inputs().size());
  const size_t least = repeated && ports.size() > 1 ? ports.size() - 1 : ports.size();
  for (size_t slot = 0; slot < std::max(least, node.inputs().size()); ++slot) {
    const Port& port = ports[std::min(slot, ports.size() - 1)];
    require(node.input(slot) != nullptr || port.count == Port::optional, "the input {} is missing",
            port.name);
  }
}

}  // namespace

const Op* find_op(std::string_view name) {
  const auto found = table().find(name);
  if (found == table().end()) return nullptr;
  auto& [op, parsed] = found->second;
  if (parsed) return &op;
  static constinit std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (!parsed) op = {Signature::parse(op.def->signature), op.def};
  parsed = true;
  return &op;
}

std::vector<std::string_view> operator_names() {
  std::vector<std::string_view> names;
  for (const auto& entry : table()) names.push_back(entry.first);
  std::ranges::sort(names);
  return names;
}

Node& add_node(Graph& graph, std::string_view op, std::string name, const Values& inputs, Attrs attrs,
               Node* before) {
  const Op* found = find_op(op);
  support(found != nullptr, "there is no operator {}", op);
  Node& node = graph.add(*found, std::move(name), inputs, before);
  for (Attr& attr : attrs) node.set_attr(attr.name, std::move(attr.value));
  return node;
}

Types infer_types(const Node& node) {
  if (!node.is("Data")) check_inputs(node);  // the vendor gives Data an input that is never connected
  Types types = with_symbols(node, def_of(node).infer(node));
  for (const Type& type : types) {
    support(type.rank() <= max_rank, "the result has {} axes, and the device allows {}", type.rank(),
            max_rank);
    // Beside sizes that vary, the others are held to the same limit.
    std::array<int64_t, max_rank> sizes{};
    std::ranges::transform(type.dims, sizes.begin(),
                           [](const Dim& dim) { return dim.known() ? dim.value() : 1; });
    element_count(std::span(sizes).first(type.rank()));
  }
  return types;
}

Types with_symbols(const Node& node, Types types) {
  Dims replaced;
  for (Type& type : types) {
    for (Dim& dim : type.dims) {
      if (dim.known()) continue;
      const Bounds bounds = dim.bounds();
      if (bounds.low >= 0 && !dim.is_opaque()) continue;
      require(bounds.high >= 0, "the size {} is negative", dim.str());
      auto place = std::ranges::find(replaced, dim);
      if (place == replaced.end()) place = replaced.insert(place, dim);
      dim = Dim::symbol(fmt::format("n{}_{}", node.serial, place - replaced.begin()),
                        {std::max<int64_t>(bounds.low, 0), std::min(bounds.high, Dim::unlimited)});
    }
  }
  return types;
}

bool is_fixed(const Node& node) {
  bool fixed = def_of(node).lower != nullptr;
  for (const Value* input : node.inputs()) fixed &= input == nullptr || input->type.fixed();
  for (const Value& output : node.outputs) fixed &= output.type.fixed();
  for (const Graph& subgraph : node.subgraphs) fixed &= is_fixed(subgraph);
  return fixed;
}

bool is_fixed(const Graph& graph) {
  return std::ranges::all_of(graph, [](const Node& node) { return is_fixed(node); });
}

std::string describe(const Node& node) { return fmt::format("node \"{}\" ({})", node.name, node.op->name); }

}  // namespace omforge
