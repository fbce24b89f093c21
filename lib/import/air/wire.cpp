#include "import/air/wire.h"

#include <protozero/pbf_writer.hpp>

#include "import/air/node.h"
#include "import/framework.h"

namespace omforge::air {
namespace {

Bytes field(Bytes message, uint32_t number) { return find_field(message, number).value_or(""); }

bool is_data(const NodeDef& node) { return node.op == "Data" || node.op == "RefData"; }

// For each operator with subgraphs: the attributes that name them, and how many of its inputs they do not
// see.
struct Caller {
  Bytes op;
  std::array<Bytes, 2> attributes;
  size_t own_inputs;
};

constexpr Caller callers[] = {{"If", {"then_branch", "else_branch"}, 1},
                              {"While", {"cond", "body"}, 0},
                              {"Case", {"branches"}, 1},
                              {"For", {"body"}, 2},  // its body gets a counter in place of three
                              {"PartitionedCall", {"f"}, 0}};

const Caller* find_caller(Bytes op) {
  for (const Bytes prefix : {"Stateless", "Stateful", "_"}) {
    if (op.starts_with(prefix)) op.remove_prefix(prefix.size());
  }
  const auto* found = std::ranges::find(callers, op, &Caller::op);
  return found == std::end(callers) ? nullptr : found;
}

class Reader {
 public:
  explicit Reader(Model& model) : model_(model) {}

  void read(Bytes message) {
    std::optional<Bytes> root;
    for (Fields in(message); in.next();) {
      if (in.number() == 1) in.bytes();  // the name: ONNX has a number here
      if (in.number() != 7) continue;
      const Bytes graph = in.bytes();
      if (root) unread_[field(graph, 1)] = graph;
      root = root.value_or(graph);
    }
    if (!root) fail(Code::unloadable_model, "it holds no graph");
    read_graph(*root, model_.graph, nullptr);
    list_inputs();
    while (!pending_.empty()) {
      const Call call = pending_.back();
      pending_.pop_back();
      const auto graph = unread_.extract(call.graph);
      require(!graph.empty(), "the subgraph \"{}\" is missing, or is used twice", call.graph);
      read_graph(graph.mapped(), model_.functions[call.graph], &call);
    }
  }

 private:
  struct Call {
    Bytes graph;
    const Caller* caller;
    size_t arguments;
  };

  NodeDef read_node(Bytes message) {
    NodeDef node;
    std::vector<Bytes> subgraphs;
    for (Fields in(message); in.next();) {
      switch (in.number()) {
        case 1: node.name = in.bytes(); break;
        case 2: node.op = in.bytes(); break;
        case 5: node.input_names.push_back(in.bytes()); break;
        case 10: {
          const Bytes entry = in.bytes();
          node.attributes.emplace_back(field(entry, 1), field(entry, 2));
          break;
        }
        case 33: node.attributes.emplace_back(input_descriptor, in.bytes()); break;
        case 34: node.attributes.emplace_back(output_descriptor, in.bytes()); break;
        case 35: subgraphs.push_back(in.bytes()); break;
        default: break;
      }
    }
    if (node.name.empty() || node.op.empty())
      fail(Code::unloadable_model, "an operator has no name or no type");
    // Without variables, an edge that only orders two nodes changes nothing. A version 1 branch hangs on
    // them.
    const auto orders =
        std::ranges::stable_partition(node.input_names, [](Bytes name) { return !name.ends_with(":-1"); });
    size_t count = orders.begin() - node.input_names.begin();
    while (count > 0 && node.input_names[count - 1].empty()) --count;
    node.inputs.resize(count);
    node.importer = find_importer(node.op);
    if (const Caller* caller = find_caller(node.op)) name_subgraphs(node, *caller, subgraphs);
    return node;
  }

  void name_subgraphs(NodeDef& node, const Caller& caller, const std::vector<Bytes>& subgraphs) {
    require(node.inputs.size() >= caller.own_inputs, "\"{}\" has too few inputs", node.name);
    std::string* list = nullptr;
    for (size_t i = 0; i < subgraphs.size(); ++i) {
      if (i < caller.attributes.size() && !caller.attributes[i].empty())
        list = &model_.made_up.emplace_back();
      protozero::pbf_writer(*list).add_bytes(2, subgraphs[i].data(), subgraphs[i].size());
      const Bytes key = caller.attributes[caller.attributes[1].empty() ? 0 : std::min<size_t>(i, 1)];
      std::erase_if(node.attributes, [&](const auto& attribute) { return attribute.first == key; });
      node.attributes.emplace_back(key, *list);
      pending_.push_back({subgraphs[i], &caller, node.inputs.size() - caller.own_inputs});
    }
  }

  // A function's first nodes are its arguments, so a subgraph's Data nodes move to their places there.
  static void place_argument(Body& body, const NodeDef& data, const Call& call) {
    const Ints outer = data.attribute("_parent_node_index").ints;
    const Ints own = data.attribute("index").ints;
    require(!outer.empty() || !own.empty(), "the input \"{}\" of a subgraph has no index", data.name);
    const auto skipped = static_cast<int64_t>(call.caller->own_inputs);
    const int64_t place = outer.empty() ? own[0] : std::max(outer[0], skipped) - skipped;
    require(place >= 0 && std::cmp_less(place, call.arguments), "the subgraph \"{}\" has no input {}",
            call.graph, place);
    body.nodes[place].name = data.name;
    add_name(body, data.name, place);
  }

  static void add_name(Body& body, Bytes name, size_t number) {
    require(body.numbers.emplace(name, number).second, "two operators are named \"{}\"", name);
  }

  void read_graph(Bytes message, Body& body, const Call* call) {
    body.argument_count = call != nullptr ? call->arguments : 0;
    body.nodes.resize(body.argument_count, {.op = "Data"});
    std::vector<Bytes> results;
    std::optional<NodeDef> sink;
    for (Fields in(message); in.next();) {
      if (in.number() == 5) results.push_back(in.bytes());
      if (in.number() != 6) continue;
      NodeDef node = read_node(in.bytes());
      if (node.op == "NetOutput") {
        sink = std::move(node);
      } else if (call != nullptr && is_data(node)) {
        place_argument(body, node, *call);
      } else {
        add_name(body, node.name, body.nodes.size());
        body.nodes.push_back(std::move(node));
      }
    }
    for (NodeDef& node : body.nodes) link(body, node);
    if (sink) results.assign(sink->input_names.begin(), sink->input_names.begin() + std::ssize(sink->inputs));
    for (const Bytes result : results) {
      body.results.push_back(body.find(result));
      require(body.results.back().node >= 0, "nothing gives the output \"{}\"", result);
    }
    for (const NodeDef& node : body.nodes) note_reads(body, node.inputs);
    note_reads(body, body.results);
    if (call != nullptr || !sink) return;
    for (const auto& [key, descriptor] : sink->attributes) {
      if (key == input_descriptor)
        model_.output_tensors.emplace_back(Descriptor::parse(descriptor).tensor_name);
    }
    model_.output_tensors.resize(results.size());
  }

  static void note_reads(Body& body, std::span<const Edge> edges) {
    for (const auto [node, index] : edges) {
      if (node >= 0) body.nodes[node].last_read = std::max(body.nodes[node].last_read, index);
    }
  }

  // An absent input reads the same as the last one, which is never absent. has_input() tells them apart.
  static void link(const Body& body, NodeDef& node) {
    for (size_t slot = 0; slot < node.input_names.size(); ++slot) {
      const Bytes name = node.input_names[slot];
      if (slot < node.inputs.size()) {
        node.inputs[slot] = body.find(name.empty() ? node.input_names[node.inputs.size() - 1] : name);
      } else if (const Edge edge = body.find(name.substr(0, name.rfind(':')));
                 edge.node >= 0 && !name.empty()) {
        node.controls.push_back(edge);
      }
    }
  }

  // atc numbers the inputs in the file's order, unless their indices run from 0 without a gap.
  void list_inputs() {
    const std::vector<NodeDef>& nodes = model_.graph.nodes;
    if (nodes.empty()) fail(Code::empty_graph, "its graph has no operators");
    std::map<int64_t, int32_t> by_index;
    for (int32_t number = 0; number < std::ssize(nodes); ++number) {
      if (!is_data(nodes[number])) continue;
      model_.inputs.push_back(number);
      for (const int64_t index : nodes[number].attribute("index").ints) by_index[index] = number;
    }
    const int64_t count = std::ssize(model_.inputs);
    if (count == 0 || std::ssize(by_index) != count || by_index.begin()->first != 0 ||
        by_index.rbegin()->first != count - 1)
      return;
    for (const auto& [index, number] : by_index) model_.inputs[index] = number;
  }

  Model& model_;
  std::unordered_map<Bytes, Bytes> unread_;
  std::vector<Call> pending_;
};

}  // namespace

Descriptor Descriptor::parse(Bytes message) {
  Descriptor descriptor;
  for (Fields in(message); in.next();) {
    if (in.number() == 2) descriptor.type = in.integer();
    if (in.number() == 4) descriptor.layout = in.bytes();
    if (in.number() == 3) {
      for (Fields shape(in.bytes()); shape.next();) {
        if (shape.number() == 1) shape.append(descriptor.sizes);
      }
    }
    if (in.number() != 5) continue;
    if (const Bytes entry = in.bytes(); field(entry, 1) == "_origin_output_tensor_name")
      descriptor.tensor_name = field(field(entry, 2), 2);
  }
  return descriptor;
}

DType Descriptor::dtype() const {
  const std::optional<DType> found = find_dtype(&DTypeInfo::wire, type);
  support(found.has_value(), "the element type {} is not supported", type);
  return *found;
}

Bytes raw_attribute(const NodeDef& node, Bytes key, size_t repeat) {
  for (const auto& [name, value] : node.attributes) {
    if (name == key && repeat-- == 0) return value;
  }
  return {};
}

Model::Model(const std::filesystem::path& path) : files(path) {
  owner = files.model();
  loading(path, files.model()->bytes(), Framework::air, [&](Bytes bytes) { Reader(*this).read(bytes); });
}

}  // namespace omforge::air
