#include "passes/custom_dtypes.h"

#include <utility>

#include "exec/builder.h"
#include "passes/listed_types.h"

namespace omforge {
namespace {

using Ports = CustomDTypes::Ports;

[[noreturn]] void refuse(std::string_view what) {
  throw Error(Code::bad_value, fmt::format("--customize_dtypes {}", what),
              "choose float16 or float32 for float tensors, and leave the others as they are");
}

DType computing_dtype(const Ports& ports) {
  DType widest = DType::f16;
  for (const auto* side : {&ports.inputs, &ports.outputs}) {
    for (const DType dtype : *side) {
      if (dtype == DType::f32) widest = dtype;
      if (is_float(dtype) && dtype != DType::f32 && dtype != DType::f16)
        refuse(fmt::format("asks for {}, and there is no such kernel", name_of(dtype)));
    }
  }
  return widest;
}

class Retyping {
 public:
  // The ports of a source node that became several cannot be told apart, so they all go by the first.
  Retyping(Graph& graph, Node& node, const Ports& ports, bool is_part)
      : graph_(graph), node_(node), ports_(ports), is_part_(is_part), dtype_(computing_dtype(ports)) {}

  DType run(Node& next) {
    Builder before(graph_, node_.name + "_cast", &node_);
    size_t port = 0;
    for (size_t slot = 0; slot < node_.inputs().size(); ++slot) {
      Value* const input = node_.input(slot);
      if (input == nullptr) continue;
      const DType chosen = choice(ports_.inputs, port++, *input);
      if (is_float(input->type.dtype)) node_.set_input(slot, before.cast(before.cast(input, chosen), dtype_));
    }

    const Types types = infer_types(node_);
    Builder after(graph_, node_.name + "_cast", &next);
    for (Value& output : node_.outputs) {
      const DType chosen = choice(ports_.outputs, output.index, output);
      const std::vector<Use> uses = output.uses;
      const DType original = std::exchange(output.type.dtype, types[output.index].dtype);
      Value* const as_before = after.cast(after.cast(&output, chosen), original);
      for (const Use& use : uses) use.node->set_input(use.slot, as_before);
    }
    return dtype_;
  }

 private:
  DType choice(const std::vector<DType>& listed, size_t port, const Value& value) const {
    const DType own = value.type.dtype;
    if (is_part_ || port >= listed.size()) return is_float(own) ? dtype_ : own;
    // Indices are as wide as the importer made them, whatever the vendor's parser would.
    if (is_float(own) != is_float(listed[port]))
      refuse(fmt::format("asks for {} where the model has {}", name_of(listed[port]), name_of(own)));
    return is_float(own) ? listed[port] : own;
  }

  Graph& graph_;
  Node& node_;
  const Ports& ports_;
  bool is_part_;
  DType dtype_;
};

bool computes(const Node& node) {
  return kind_of(node) != Kind::boundary && kind_of(node) != Kind::control && kind_of(node) != Kind::cast;
}

class Customizer {
 public:
  Customizer(const CustomDTypes& custom, PrecisionLists& lists) : custom_(custom), lists_(lists) {}

  void visit(Graph& graph) {
    std::map<std::string, int> parts;
    for (const Node& node : graph) parts[node.name] += computes(node) ? 1 : 0;
    for (auto next = graph.begin(); next != graph.end();) {
      Node& node = *next++;
      for (Graph& subgraph : node.subgraphs) visit(subgraph);
      if (!computes(node)) continue;
      const Ports* by_node = take(custom_.by_node, custom_.by_node.find(node.name));
      const Ports* by_type = take(custom_.by_type, entry_for(node, custom_.by_type));
      if (by_node == nullptr && by_type == nullptr) continue;
      const DType dtype = located(node, [&] {
        const bool is_part = by_node != nullptr && parts[node.name] > 1;
        return Retyping(graph, node, by_node != nullptr ? *by_node : *by_type, is_part).run(*next);
      });
      if (dtype == DType::f32) lists_.kept_nodes.insert(node.name);
    }
  }

  std::set<const Ports*> used;

 private:
  using Entries = decltype(CustomDTypes::by_node);

  const Ports* take(const Entries& entries, Entries::const_iterator found) {
    return found == entries.end() ? nullptr : *used.insert(&found->second).first;
  }

  const CustomDTypes& custom_;
  PrecisionLists& lists_;
};

}  // namespace

Strings customize_dtypes(Graph& graph, const CustomDTypes& custom, PrecisionLists& lists) {
  if (custom.by_node.empty() && custom.by_type.empty()) return {};
  Customizer customizer(custom, lists);
  customizer.visit(graph);
  Strings idle;
  for (const auto* entries : {&custom.by_node, &custom.by_type}) {
    for (const auto& [name, ports] : *entries) {
      if (!customizer.used.contains(&ports)) idle.push_back(name);
    }
  }
  return idle;
}

}  // namespace omforge
