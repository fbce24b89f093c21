#include "import/onnx/import.h"

#include <unordered_map>

#include "import/onnx/node.h"
#include "support/text.h"

namespace omforge {
namespace onnx {
namespace {

constexpr int64_t oldest_opset = 7;  // before it, broadcasting had other rules

const std::unordered_map<Bytes, const Importer*>& importers() {
  static const auto table = [] {
    std::unordered_map<Bytes, const Importer*> result;
    for (const auto family :
         {math_importers, network_importers, resize_importers, shape_importers, window_importers}) {
      for (const Importer& importer : family()) result[importer.op_type] = &importer;
    }
    return result;
  }();
  return table;
}

const Importer* importer_for(const NodeProto& node) {
  const auto found = importers().find(node.op_type);
  return is_default_domain(node.domain) && found != importers().end() ? found->second : nullptr;
}

ModelProto read_model(const std::filesystem::path& path, Bytes bytes) {
  const auto refuse = [&](Code code, std::string_view reason, std::string fix) {
    throw Error(code, fmt::format("cannot load \"{}\": {}", path.string(), reason), std::move(fix));
  };
  const std::string usual_fix =
      "copy or export the model again, and check that it is ONNX, as --framework=5 says";
  if (bytes.empty()) refuse(Code::unloadable_model, "the file is empty", usual_fix);
  if (bytes.starts_with("version https://git-lfs")) {
    refuse(Code::unloadable_model, "it is a Git LFS pointer, not the model",
           "fetch the model with: git lfs pull");
  }
  if (bytes.starts_with("PK\x03\x04")) {
    refuse(Code::unloadable_model, "it is a ZIP archive, such as a PyTorch checkpoint",
           "export it with torch.onnx.export");
  }
  ModelProto model;
  try {
    model = parse_model(bytes);
  } catch (const Error& error) {
    refuse(error.code(), error.what(), error.code() == Code::unloadable_model ? usual_fix : "");
  }
  if (!model.graph) refuse(Code::no_graph, "it holds no ONNX graph", usual_fix);
  if (model.graph->outputs.empty()) refuse(Code::empty_graph, "its graph has no outputs", usual_fix);
  const auto is_standard = [](const NodeProto& node) { return is_default_domain(node.domain); };
  if (model.opset < oldest_opset && std::ranges::any_of(model.graph->nodes, is_standard)) {
    if (model.opset <= 0)
      refuse(Code::unloadable_model, "it names no opset, so it may be cut short", usual_fix);
    refuse(Code::unsupported_operator,
           fmt::format("its opset is {}, and the oldest supported is {}", model.opset, oldest_opset),
           "export it again, or upgrade it with onnx.version_converter");
  }
  return model;
}

class GraphImport {
 public:
  GraphImport(const ModelProto& model, TensorSource& tensors)
      : proto_(*model.graph),
        opset_(model.opset),
        tensors_(tensors),
        names_(proto_.nodes.size() + proto_.initializers.size()) {
    for (const TensorProto& tensor : proto_.initializers) names_[tensor.name].initializer = &tensor;
    int64_t unnamed = 0;
    for (const NodeProto& node : proto_.nodes) {
      for (size_t slot = 0; slot < node.outputs.size(); ++slot) {
        if (node.outputs[slot].empty()) continue;
        Named& named = names_[node.outputs[slot]];
        require(named.producer < 0, "two nodes give the tensor \"{}\"", node.outputs[slot]);
        named = {.producer = std::ssize(node_names_), .slot = static_cast<int64_t>(slot)};
      }
      // As the vendor names them, since applications see the names of the last ones.
      node_names_.push_back(node.name.empty() ? fmt::format("{}_{}", node.op_type, unnamed++)
                                              : std::string(node.name));
    }
  }

  Graph run(std::span<const InputShape> shapes) && {
    const Ints order = needed_nodes();
    refuse_unknown_operators(order);
    add_inputs(shapes);
    for (const int64_t index : order) add_node_at(index);
    Values outputs;
    for (const ValueInfoProto& output : proto_.outputs) {
      outputs.push_back(value(output.name));
      const Named& named = names_[output.name];
      graph_.output_names.push_back(
          {named.producer < 0 ? std::string(output.name) : node_names_[named.producer], named.slot,
           std::string(output.name)});
    }
    add_node(graph_, "NetOutput", "Node_Output", outputs, {});
    return std::move(graph_);
  }

 private:
  struct Named {
    int64_t producer = -1;
    int64_t slot = 0;
    const TensorProto* initializer = nullptr;
    Value* value = nullptr;
  };

  int64_t producer_of(Bytes name) const {
    const auto found = names_.find(name);
    return found == names_.end() ? -1 : found->second.producer;
  }

  // The nodes that the outputs depend on: in the file's order if that works, else in one that does.
  Ints needed_nodes() const {
    enum State : uint8_t { unseen, open, done };
    std::vector<State> states(proto_.nodes.size());
    std::vector<std::pair<int64_t, size_t>> path;  // a node, and its next input to follow
    Ints order;
    bool sorted = true;
    const auto reach = [&](int64_t node) {
      if (node < 0 || states[node] == done) return;
      require(states[node] == unseen, "the graph has a cycle through the node \"{}\"", node_names_[node]);
      states[node] = open;
      path.emplace_back(node, 0);
    };
    for (const ValueInfoProto& output : proto_.outputs) {
      for (reach(producer_of(output.name)); !path.empty();) {
        auto& [node, next] = path.back();
        if (next < proto_.nodes[node].inputs.size()) {
          const int64_t producer = producer_of(proto_.nodes[node].inputs[next++]);
          sorted &= producer < node;
          reach(producer);
        } else {
          states[node] = done;
          order.push_back(node);
          path.pop_back();
        }
      }
    }
    if (sorted) std::ranges::sort(order);
    return order;
  }

  void refuse_unknown_operators(const Ints& order) const {
    std::map<std::string, Ints> unknown;
    for (const int64_t index : order) {
      const NodeProto& node = proto_.nodes[index];
      if (importer_for(node) != nullptr) continue;
      const bool standard = is_default_domain(node.domain);
      unknown[fmt::format("{}::{}", standard ? fmt::format("ai.onnx::{}", opset_) : node.domain,
                          node.op_type)]
          .push_back(index);
    }
    const auto shown = [&](const auto& entry) {
      return fmt::format("{} ({} node(s), such as \"{}\")", entry.first, entry.second.size(),
                         node_names_[entry.second[0]]);
    };
    if (!unknown.empty()) fail(Code::unsupported_operator, "no importer for {}", join(unknown, ", ", shown));
  }

  // Old exporters list the initializers among the inputs too. They are constants all the same.
  void add_inputs(std::span<const InputShape> shapes) {
    std::vector<DeclaredInput> declared;
    std::vector<const ValueInfoProto*> inputs;
    for (const ValueInfoProto& input : proto_.inputs) {
      if (names_.contains(input.name) && names_[input.name].initializer != nullptr) continue;
      declared.push_back({std::string(input.name), input.dims});
      inputs.push_back(&input);
    }
    const std::vector<Ints> sizes = resolve_inputs(declared, shapes, [&](std::string_view name) {
      return names_.contains(name) || std::ranges::find(node_names_, name) != node_names_.end();
    });
    for (size_t i = 0; i < inputs.size(); ++i) {
      Node& node = add_node(graph_, "Data", declared[i].name, {}, {{"index", static_cast<int64_t>(i)}});
      located(node, [&] {
        require(!node.name.empty() && !names_.contains(inputs[i]->name), "an input needs a name of its own");
        graph_.set_outputs(node, {Type::of(dtype_from(inputs[i]->type), sizes[i])});
        infer_types(node);
      });
      names_[inputs[i]->name].value = node.output();
    }
  }

  Value* value(Bytes name) {
    const auto found = names_.find(name);
    require(found != names_.end(), "nothing gives the tensor \"{}\"", name);
    Named& named = found->second;
    if (named.value == nullptr && named.initializer != nullptr) {
      named.value = Builder(graph_, std::string(name)).constant(tensors_.weight(*named.initializer));
    }
    if (named.value != nullptr) return named.value;
    fail(Code::unsupported_operator, "\"{}\" is output {} of a {}, which is not supported", name, named.slot,
         proto_.nodes[named.producer].op_type);
  }

  void add_node_at(int64_t index) {
    const NodeProto& proto = proto_.nodes[index];
    try {
      Values inputs;
      for (const Bytes name : proto.inputs) inputs.push_back(name.empty() ? nullptr : value(name));
      SourceNode node(graph_, node_names_[index], proto, std::move(inputs), opset_, tensors_);
      const Values outputs = importer_for(proto)->import(node);
      for (size_t slot = 0; slot < std::min(outputs.size(), proto.outputs.size()); ++slot) {
        if (node.has_output(slot)) names_[proto.outputs[slot]].value = outputs[slot];
      }
    } catch (Error& error) {
      error.locate(fmt::format("node \"{}\" ({})", node_names_[index], proto.op_type));
      throw;
    }
  }

  const GraphProto& proto_;
  int64_t opset_;
  TensorSource& tensors_;
  std::unordered_map<Bytes, Named> names_;  // of tensors
  std::vector<std::string> node_names_;
  Graph graph_;
};

}  // namespace
}  // namespace onnx

Imported import_onnx(const std::filesystem::path& path, std::span<const InputShape> shapes) {
  onnx::TensorSource tensors(path);
  const onnx::ModelProto model = onnx::read_model(path, tensors.model_bytes());
  return {onnx::GraphImport(model, tensors).run(shapes), tensors.files()};
}

std::vector<std::string_view> onnx_operators() {
  std::vector<std::string_view> names;
  for (const auto& [name, importer] : onnx::importers()) names.push_back(name);
  std::ranges::sort(names);
  return names;
}

}  // namespace omforge
