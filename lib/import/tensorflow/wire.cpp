#include "import/tensorflow/wire.h"

#include <cstring>

#include "import/tensorflow/table.h"
#include "support/number.h"
#include "support/text.h"

namespace omforge::tensorflow {
namespace {

Bytes field(Bytes message, uint32_t number) { return find_field(message, number).value_or(""); }

std::pair<Bytes, Bytes> map_entry(Bytes message) {
  std::pair<Bytes, Bytes> entry;
  for (Fields in(message); in.next();) {
    if (in.number() <= 2) (in.number() == 1 ? entry.first : entry.second) = in.bytes();
  }
  return entry;
}

NodeDef parse_node(Bytes message) {
  NodeDef node;
  for (Fields in(message); in.next();) {
    switch (in.number()) {
      case 1: node.name = in.bytes(); break;
      case 2: node.op = in.bytes(); break;
      case 3: node.input_names.push_back(in.bytes()); break;
      case 5: node.attributes.push_back(map_entry(in.bytes())); break;
      default: break;
    }
  }
  if (node.name.empty() || node.op.empty()) fail(Code::unloadable_model, "a node has no name or no type");
  return node;
}

// A value and a list number their fields alike, but for functions.
void read_values(Bytes message, bool is_list, Attribute& into) {
  for (Fields in(message); in.next();) {
    const uint32_t number = in.number();
    if (number == 1 && !is_list) {
      read_values(in.bytes(), /*is_list=*/true, into);
    } else if (number == 3 || number == 5 || number == 6) {
      in.append(into.ints);
    } else if (number == 4) {
      for (Bytes rest = in.fixed(); rest.size() >= sizeof(float); rest.remove_prefix(sizeof(float)))
        std::memcpy(&into.floats.emplace_back(), rest.data(), sizeof(float));
    } else if (number == 2 || number == 7 || number == 8) {
      into.texts.push_back(in.bytes());
    } else if (number == (is_list ? 9 : 10)) {
      into.texts.push_back(field(in.bytes(), 1));
    }
  }
}

void add_function(Bytes message, Model& model) {
  const Bytes signature = field(message, 1);
  Body function;
  for (Fields in(signature); in.next();) {
    if (in.number() == 2) function.nodes.push_back({.name = field(in.bytes(), 1), .op = "_Arg"});
    if (in.number() == 3) function.result_names.emplace_back(field(in.bytes(), 1), "");
  }
  function.argument_count = function.nodes.size();
  std::unordered_map<Bytes, Bytes> returned;
  for (Fields in(message); in.next();) {
    if (in.number() == 3) function.nodes.push_back(parse_node(in.bytes()));
    if (in.number() == 4) returned.insert(map_entry(in.bytes()));
  }
  for (auto& [name, tensor] : function.result_names) tensor = returned[name];
  model.functions[field(signature, 1)] = std::move(function);
}

int64_t producer_in(Bytes versions) {
  for (Fields in(versions); in.next();) {
    if (in.number() == 1) return in.integer();
  }
  return 0;
}

// Functions say "node:port:index". Where an operator has several ports, none of them is a list.
Edge find_in_function(const Model& model, const Body& body, Bytes tensor) {
  const std::vector<Bytes> parts = split(tensor, ':');
  if (parts.size() != 3) return body.find(tensor);
  Edge edge = body.find(parts[0]);
  if (edge.node < 0) return edge;
  std::vector<Bytes> ports;
  if (const auto callee = model.functions.find(body[edge].op); callee != model.functions.end()) {
    for (const auto& result : callee->second.result_names) ports.push_back(result.first);
  } else if (body[edge].importer != nullptr && !body[edge].importer->ports.empty()) {
    ports = split(body[edge].importer->ports, ' ');
  }
  edge.index = static_cast<int32_t>(std::ranges::find(ports, parts[1]) - ports.begin()) +
               number_in<uint16_t>(parts[2]).value_or(UINT16_MAX);
  return edge;
}

void link(const Model& model, Body& body) {
  body.numbers.reserve(body.nodes.size());
  for (NodeDef& node : body.nodes) {
    if (!body.numbers.emplace(node.name, body.numbers.size()).second)
      fail(Code::invalid_model, "two nodes are named \"{}\"", node.name);
    node.importer = model.functions.contains(node.op) ? &direct_call() : find_importer(node.op);
  }
  const auto find = [&](Bytes tensor) {
    return &body == &model.graph ? body.find(tensor) : find_in_function(model, body, tensor);
  };
  for (NodeDef& node : body.nodes) {
    for (const Bytes name : node.input_names) {
      if (name.starts_with('^'))
        node.controls.push_back(body.find(name.substr(1)));
      else
        node.inputs.push_back(find(name));
    }
  }
  for (const auto& result : body.result_names) body.results.push_back(find(result.second));
}

}  // namespace

Attribute NodeDef::attribute(Bytes key) const {
  Attribute result;
  const auto found = std::ranges::find(attributes, key, &std::pair<Bytes, Bytes>::first);
  if (found != attributes.end()) read_values(found->second, /*is_list=*/false, result);
  return result;
}

Edge Body::find(Bytes tensor) const {
  const size_t colon = tensor.rfind(':');
  const auto index = colon == Bytes::npos ? std::nullopt : number_in<uint16_t>(tensor.substr(colon + 1));
  const auto found = numbers.find(index ? tensor.substr(0, colon) : tensor);
  return found == numbers.end() ? Edge{} : Edge{found->second, index.value_or(0)};
}

Model parse_model(Bytes message) {
  Model model;
  for (Fields in(message); in.next();) {
    if (in.number() == 1) model.graph.nodes.push_back(parse_node(in.bytes()));
    if (in.number() == 4) model.producer = producer_in(in.bytes());
    if (in.number() != 2) continue;
    for (Fields library(in.bytes()); library.next();) {
      if (library.number() == 1) add_function(library.bytes(), model);
    }
  }
  link(model, model.graph);
  for (auto& [name, function] : model.functions) link(model, function);
  return model;
}

std::optional<Ints> parse_shape(Bytes message) {
  Ints sizes;
  for (Fields in(message); in.next();) {
    if (in.number() == 3 && in.integer() != 0) return std::nullopt;
    if (in.number() != 2) continue;
    sizes.push_back(0);
    for (Fields dim(in.bytes()); dim.next();) {
      if (dim.number() == 1) sizes.back() = dim.integer();
    }
  }
  return sizes;
}

}  // namespace omforge::tensorflow
