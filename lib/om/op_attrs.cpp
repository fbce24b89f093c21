#include "om/op_attrs.h"

#include "om/notes.h"

namespace omforge::om {
namespace {

// The loader finds a port's slot through two lists, which are sorted by name.
void put_port_names(AttrWriter& attrs, std::string_view side, const std::vector<Port>& ports, size_t count) {
  std::map<std::string, int64_t> slots;
  for (size_t slot = 0; slot < count; ++slot) {
    const size_t place = std::min(slot, ports.size() - 1);
    const Port& port = ports[place];
    slots[port.count == Port::repeated ? fmt::format("{}{}", port.name, slot - place)
                                       : std::string(port.name)] = slot;
  }
  Strings names;
  Ints values;
  for (const auto& [name, slot] : slots) {
    names.push_back(name);
    values.push_back(slot);
  }
  if (count == 0) return;
  attrs.texts(fmt::format("_{}_name_key", side), names);
  attrs.integers(fmt::format("_{}_name_value", side), values);
}

}  // namespace

std::string encode_prototype(const Signature& signature, size_t inputs, size_t outputs) {
  std::string bytes;
  Writer op(bytes);
  AttrWriter attrs(op, pb::OpDef::kAttrFieldNumber);
  put_port_names(attrs, "input", signature.inputs, inputs);
  put_port_names(attrs, "output", signature.outputs, outputs);
  Strings optional;
  for (const Port& port : signature.inputs) {
    if (port.count == Port::optional) optional.emplace_back(port.name);
  }
  if (!optional.empty()) attrs.texts("_opt_input", optional);
  return bytes;
}

void put_notes(AttrWriter& attrs, const Node& node) {
  constexpr std::string_view prefix = notes::aipp_key_prefix;
  bool any_nested = false;
  for (const auto& [key, value] : node.notes) {
    any_nested |= key.starts_with(prefix);
    if (!key.starts_with(prefix) && !is_flow_of_part(key)) attrs.any(key, value);
  }
  if (!any_nested) return;
  attrs.entry("aipp", [&](Writer& def) {
    Writer nested(def, pb::AttrDef::kFuncFieldNumber);
    AttrWriter settings(nested, pb::NamedAttrs::kAttrFieldNumber);
    for (const auto& [key, value] : node.notes) {
      if (key.starts_with(prefix)) settings.any(key.substr(prefix.size()), value);
    }
  });
}

void put_no_task(AttrWriter& attrs, const Node& node) {
  attrs.flag("_no_task", true);
  attrs.flag(node.is("ConcatD") ? "_no_padding_continuous_input" : "_no_padding_continuous_output", true);
  attrs.flag("_output_reuse_input", true);
  attrs.integer("_reuse_input_on_dim_index", 0);
}

void put_flow(Writer& message, int field, const Node& node, FlowPlace place) {
  AttrWriter attrs(message, field);
  for (const Attr& attr : flow_of(node, place).attrs()) attrs.any(attr.name, attr.value);
}

}  // namespace omforge::om
