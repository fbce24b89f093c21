#include "passes/convert.h"

#include "exec/builder.h"
#include "ops/reformat.h"

namespace omforge {

void Converter::to_dtype(Node& node, size_t slot, DType dtype) {
  const Type& type = node.input_type(slot);
  if (type.dtype != dtype) convert(node, slot, {dtype, type.dims, type.layout});
}

void Converter::to_layout(Node& node, size_t slot, const Layout& layout) {
  const Type& type = node.input_type(slot);
  if (type.layout != layout) convert(node, slot, {type.dtype, type.dims, layout});
}

void Converter::convert(Node& node, size_t slot, const Type& type) {
  Value* const value = node.input(slot);
  if (value->constant() != nullptr && !versions_.contains(value->id) &&
      value->uses.size() == 1) {  // most weights: nobody else will see the change
    *value->producer->weight = value->constant()->cast(type.dtype).laid_out(type.layout);
    value->type = type;
    return;
  }
  Values& made = versions_[value->id];
  auto version = std::ranges::find(made, type, &Value::type);
  if (version == made.end()) version = made.insert(made.end(), make(value, type, node));
  node.set_input(slot, *version);
}

Value* Converter::make(Value* value, const Type& type, Node& before) {
  if (const Weight* weight = value->constant()) {
    return Builder(graph_, value->producer->name, &before)
        .constant(weight->cast(type.dtype).laid_out(type.layout));
  }
  const Layout& from = value->type.layout;
  const Layout& to = type.layout;
  const auto format = [](const Layout& layout, const Layout& other) {
    return std::string(name_of(layout.plain() ? other.origin : layout.format));
  };
  const std::string_view op = from == to ? "Cast" : same_bytes(value->type, type) ? "ReFormat" : "TransData";
  Attrs attrs;
  if (op == "Cast") attrs = {{"dst_type", info(type.dtype).api}};
  if (op == "TransData")
    attrs = {{"src_format", format(from, to)}, {"dst_format", format(to, from)}, {"groups", to.groups}};
  Node& node = add_node(graph_, op, fmt::format("trans_{}_{}", op, count_++), {value}, attrs, &before);
  graph_.set_outputs(node, {type});
  return node.output();
}

}  // namespace omforge
