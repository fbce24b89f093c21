#include "import/onnx/scope.h"

#include "import/onnx/deferred.h"
#include "import/onnx/noise.h"
#include "import/onnx/table.h"
#include "import/unknown.h"

namespace omforge::onnx {

Scope::Scope(Context& context, const GraphProto& proto, Setting setting)
    : context_(context),
      proto_(proto),
      setting_(std::move(setting)),
      names_(proto.nodes.size() + proto.initializers.size()) {
  require(setting_.depth <= most_nesting,
          "functions and subgraphs are nested more than {} deep, or call themselves", most_nesting);
  if (setting_.depth > 0) context.unfolded.count(1 + std::ssize(proto.nodes));
  node_names_ = node_names(proto, setting_.prefix);
  resolve_names();
  order_ = needed_nodes();
  if (context.root == nullptr) context.root = this;
  refuse_unknown_operators();
}

void Scope::resolve_names() {
  for (const TensorProto& tensor : proto_.initializers) names_[tensor.name].initializer = &tensor;
  first_ports_.reserve(proto_.nodes.size() + 1);
  first_ports_.push_back(0);
  for (const NodeProto& node : proto_.nodes)
    first_ports_.push_back(first_ports_.back() + node.outputs.size() + node.inputs.size() +
                           node.captures.size());
  ports_.resize(first_ports_.back());

  for (int64_t index = 0; index < std::ssize(proto_.nodes); ++index) {
    const NodeProto& node = proto_.nodes[index];
    for (int64_t slot = 0; slot < std::ssize(node.outputs); ++slot) {
      if (node.outputs[slot].empty()) continue;
      Named& named = names_[node.outputs[slot]];
      require(named.producer < 0, "two nodes give the tensor \"{}\"", node.outputs[slot]);
      named = {.producer = index, .slot = slot};
      ports_[first_ports_[index] + slot] = &named;
    }
  }
  const auto count_reader = [&](Bytes name) {
    Named* const named = name.empty() ? nullptr : find(name);
    if (named != nullptr) ++named->readers;
    return named;
  };
  size_t port = 0;
  for (const NodeProto& node : proto_.nodes) {
    port += node.outputs.size();
    for (const Bytes name : node.inputs) ports_[port++] = count_reader(name);
    for (const Bytes name : node.captures) ports_[port++] = count_reader(name);
  }
  for (const ValueInfoProto& output : proto_.outputs) count_reader(output.name);
}

Scope Scope::of_subgraph(Scope& outer, const GraphProto& proto, const std::string& node_name) {
  const Setting& around = outer.setting_;
  return {
      outer.context_, proto, {around.opset, around.depth + 1, node_name + "/", &outer, around.attributes}};
}

bool Scope::is_initializer(Bytes name) const {
  const auto found = names_.find(name);
  return found != names_.end() && found->second.initializer != nullptr;
}

bool Scope::mentions(Bytes name) const {
  return names_.contains(name) || std::ranges::find(node_names_, name) != node_names_.end();
}

Graph::OutputName Scope::output_name(Bytes name) const {
  const Named& named = names_.at(name);
  return {named.producer < 0 ? std::string(name) : node_names_[named.producer], named.slot,
          std::string(name)};
}

void Scope::bind(Bytes name, Value* value) {
  require(!name.empty() && !names_.contains(name), "an input needs a name of its own");
  names_[name].value = value;
}

Values Scope::run(const Values& arguments) {
  for (size_t slot = 0; slot < proto_.inputs.size(); ++slot)
    bind(proto_.inputs[slot].name, slot < arguments.size() ? arguments[slot] : nullptr);
  return run();
}

Values Scope::run() {
  for (const int64_t index : order_) {
    try {
      add_node(index);
    } catch (Error& error) {
      error.locate(fmt::format("node \"{}\" ({})", node_names_[index], proto_.nodes[index].op_type));
      throw;
    }
  }
  Values outputs;
  for (const ValueInfoProto& output : proto_.outputs) {
    outputs.push_back(value(output.name));
    require(outputs.back() != nullptr, "the output \"{}\" is an input that was left out", output.name);
  }
  return outputs;
}

void Scope::add_node(int64_t index) {
  const NodeProto& node = proto_.nodes[index];
  const std::span<Named*> ports =
      std::span(ports_).first(first_ports_[index + 1]).subspan(first_ports_[index]);
  const size_t value_count = context_.graph->value_count();
  Values inputs(node.inputs.size());
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    const Bytes name = node.inputs[slot];
    Named* const named = ports[node.outputs.size() + slot];
    if (!name.empty()) inputs[slot] = named != nullptr ? value_of(name, *named) : value(name);
  }
  const auto is_given = [](const AttributeProto& attribute) { return attribute.reference.empty(); };
  const Values results = std::ranges::all_of(node.attributes, is_given)
                             ? import_node(node, node_names_[index], std::move(inputs))
                             : import_node(with_call_attributes(node), node_names_[index], std::move(inputs));
  for (size_t slot = 0; slot < std::min(results.size(), node.outputs.size()); ++slot) {
    if (ports[slot] != nullptr) give(*ports[slot], results[slot]);
  }
  if (!spent_ || !context_.containers.empty()) return;  // a sequence holds values that have no names
  for (const Named* named : ports.subspan(node.outputs.size())) {
    if (named != nullptr) spent_->release(named->value);
  }
  spent_->sweep(value_count);
}

void Scope::give(Named& named, Value* value) {
  named.value = value;
  if (spent_) spent_->expect(value, named.readers);
}

Scope::Named* Scope::find(Bytes name) {
  const auto found = names_.find(name);
  return found != names_.end() ? &found->second : nullptr;
}

const FunctionProto* Scope::function_for(const NodeProto& node) const {
  const auto found = context_.model.functions.find({node.domain, node.op_type, node.overload});
  return found == context_.model.functions.end() ? nullptr : &found->second;
}

// The nodes that the outputs depend on: in the file's order if that works, else in one that does.
Ints Scope::needed_nodes() {
  enum State : uint8_t { unseen, open, done };
  std::vector<State> states(proto_.nodes.size());
  std::vector<std::pair<int64_t, size_t>> path;  // a node, and the next of its ports to follow
  Ints order;
  bool sorted = true;
  const auto producer_of = [](const Named* named) { return named != nullptr ? named->producer : -1; };
  const auto reach = [&](int64_t node) {
    if (node < 0 || states[node] == done) return;
    require(states[node] == unseen, "the graph has a cycle through the node \"{}\"", node_names_[node]);
    states[node] = open;
    path.emplace_back(node, first_ports_[node] + proto_.nodes[node].outputs.size());
  };
  for (const ValueInfoProto& output : proto_.outputs) {
    for (reach(producer_of(find(output.name))); !path.empty();) {
      const int64_t node = path.back().first;
      if (const size_t port = path.back().second++; port < first_ports_[node + 1]) {
        const int64_t producer = producer_of(ports_[port]);
        sorted &= producer < node;
        reach(producer);
      } else {
        states[node] = done;
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  if (!sorted) return order;
  order.clear();
  for (int64_t node = 0; node < std::ssize(states); ++node) {
    if (states[node] == done) order.push_back(node);
  }
  return order;
}

void Scope::refuse_unknown_operators() const {
  const auto is_known = [&](const NodeProto& node) {
    return find_importer(node.domain, node.op_type) != nullptr || function_for(node) != nullptr ||
           has_expansion(node);
  };
  if (std::ranges::all_of(order_, [&](int64_t index) { return is_known(proto_.nodes[index]); })) return;

  UnknownOperators unknown;
  std::vector<std::pair<const GraphProto*, std::string>> inner;  // with the prefix of their nodes' names
  std::set<const GraphProto*> seen;
  const auto visit = [&](const NodeProto& node, const std::string& name) {
    const auto reach = [&](const GraphProto* graph) {
      if (graph != nullptr && seen.insert(graph).second)
        inner.emplace_back(graph, name.substr(0, 1000) + "/");
    };
    if (const FunctionProto* function = function_for(node)) reach(&function->body);
    for (const AttributeProto& attribute : node.attributes) reach(attribute.g.get());
    if (is_known(node)) return;
    const bool standard = is_default_domain(node.domain);
    unknown.add(
        fmt::format("{}::{}", standard ? fmt::format("ai.onnx::{}", opset()) : node.domain, node.op_type),
        name);
  };
  const Scope& root = *context_.root;
  Strings noise;
  for (const int64_t index : root.order_) {
    const NodeProto& node = root.proto_.nodes[index];
    visit(node, root.node_names_[index]);
    if (draws_numbers(node) && !is_known(node)) noise.push_back(shape_to_feed(node));
  }
  for (size_t next = 0; next < inner.size(); ++next) {
    const auto [graph, prefix] = inner[next];
    const std::vector<std::string> names = node_names(*graph, prefix);
    for (size_t index = 0; index < names.size(); ++index) visit(graph->nodes[index], names[index]);
  }
  unknown.refuse(noise.empty() ? ""
                               : fmt::format("feed the random numbers as inputs: add {} to --input_shape",
                                             shell_word(join(noise, ";"))));
}

Value* Scope::value(Bytes name) {
  Named* const named = find(name);
  if (named == nullptr && setting_.outer != nullptr) return setting_.outer->value(name);
  require(named != nullptr, "nothing gives the tensor \"{}\"", name);
  return value_of(name, *named);
}

Value* Scope::value_of(Bytes name, Named& named) {
  if (named.value == nullptr && named.initializer != nullptr)
    give(named,
         Builder(*context_.graph, std::string(name)).constant(context_.tensors.weight(*named.initializer)));
  if (named.value != nullptr || named.producer < 0) return named.value;
  fail(Code::unsupported_operator, "\"{}\" is output {} of a {}, which is not supported", name, named.slot,
       proto_.nodes[named.producer].op_type);
}

// An attribute that refers to one which the call lacks is absent too.
NodeProto Scope::with_call_attributes(NodeProto node) const {
  for (AttributeProto& attribute : node.attributes) {
    const auto given = std::ranges::find(setting_.attributes, attribute.reference, &AttributeProto::name);
    if (attribute.reference.empty() || given == setting_.attributes.end()) continue;
    const Bytes name = attribute.name;
    attribute = *given;
    attribute.name = name;
  }
  std::erase_if(node.attributes,
                [](const AttributeProto& attribute) { return !attribute.reference.empty(); });
  return node;
}

Values Scope::call(const FunctionProto& function, const NodeProto& node, const std::string& name,
                   const Values& inputs) {
  require(inputs.size() <= function.body.inputs.size(), "{} inputs are too many", inputs.size());
  Setting setting{.opset = function.opset > 0 ? function.opset : opset(),
                  .depth = setting_.depth + 1,
                  .prefix = name + "/",
                  .attributes = node.attributes};
  setting.attributes.insert(setting.attributes.end(), function.defaults.begin(), function.defaults.end());
  return Scope(context_, function.body, std::move(setting)).run(inputs);
}

Values Scope::import_node(const NodeProto& node, const std::string& name, Values inputs) {
  if (has_expansion(node)) {
    if (Values results = expand(node, name, inputs); !results.empty()) return results;
  }
  if (const FunctionProto* function = function_for(node)) return call(*function, node, name, inputs);
  const Importer& importer = *find_importer(node.domain, node.op_type);
  const auto is_container = [&](const Value* input) { return context_.containers.contains(input); };
  require(importer.takes_sequences || std::ranges::none_of(inputs, is_container),
          "its inputs must be tensors");
  SourceNode source(*this, name, node, std::move(inputs));
  try {
    return importer.import(source);
  } catch (const NotFixed&) {
    if (std::optional<Values> results = defer(source, importer)) return std::move(*results);
    throw;
  }
}

}  // namespace omforge::onnx
