#include "ops/op.h"

#include <mutex>
#include <unordered_map>

#include "ops/aipp.h"
#include "support/error.h"

namespace omforge {
namespace {

// A signature is parsed when it is first needed: a run uses few of them.
struct Entry {
  Op op{};
  std::once_flag parsed;
};

std::unordered_map<std::string_view, Entry>& table() {
  static auto entries = [] {
    std::unordered_map<std::string_view, Entry> result;
    for (const auto family :
         {aipp_ops, control_ops, cube_ops, elementwise_ops, graph_ops, image_ops, index_ops, move_ops,
          norm_ops, pool_ops, recurrent_ops, reduce_ops, sample_ops}) {
      for (const OpDef& def : family())
        result[def.signature.substr(0, def.signature.find('('))].op.def = &def;
    }
    return result;
  }();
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
  Op& op = found->second.op;
  std::call_once(found->second.parsed, [&] { op = {Signature::parse(op.def->signature), op.def}; });
  return &op;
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
  Types types = def_of(node).infer(node);
  for (const Type& type : types) {
    support(type.rank() <= max_rank, "the result has {} axes, and the device allows {}", type.rank(),
            max_rank);
    if (std::ranges::all_of(type.dims, &Dim::known)) element_count(type.sizes());
  }
  return types;
}

std::string describe(const Node& node) { return fmt::format("node \"{}\" ({})", node.name, node.op->name); }

}  // namespace omforge
