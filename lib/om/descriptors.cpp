#include "om/descriptors.h"

#include "om/encode.h"
#include "om/notes.h"
#include "ops/op.h"
#include "plan/plan.h"

namespace omforge::om {
namespace {

using Desc = pb::TensorDescriptor;

Ints stored_shape(const Type& type) { return type.fixed() ? type.stored_sizes() : shown_sizes(type.dims); }

// Low and high for each dim, or nothing if all are fixed.
Ints ranges_of(const Type& type) {
  Ints ranges;
  for (size_t axis = 0; axis < type.dims.size() && !type.fixed(); ++axis) {
    const auto [low, high] = type.dims[axis].bounds();
    ranges.insert(ranges.end(), {low, high >= Dim::unlimited && low != high ? -1 : high});
  }
  return ranges;
}

void put_ranges(AttrWriter& attrs, std::string_view key, std::span<const int64_t> ranges) {
  attrs.entry(key, [&](Writer& def) {
    Writer rows(def, pb::AttrDef::kListListIntFieldNumber);
    for (size_t low = 0; low < ranges.size(); low += 2) {
      Writer row(rows, pb::IntLists::kListListIFieldNumber);
      put(row, pb::IntLists::Row::kListIFieldNumber, ranges.subspan(low, 2));
    }
  });
}

int64_t format_number(const Layout& layout) {
  support(layout.groups <= UINT16_MAX, "a convolution has {} groups, and the format allows {}", layout.groups,
          UINT16_MAX);
  const int64_t c0_code = std::bit_width(static_cast<uint32_t>(layout.c0));
  return static_cast<int64_t>(layout.format) | (layout.groups == 1 ? 0 : layout.groups) << 8 | c0_code << 24;
}

}  // namespace

std::string_view Descriptors::of(const Type& type, Format origin, bool in_tail) {
  size_t hash = 0;
  for (const Dim& dim : type.dims)
    hash = hash * 1'000'003 + (dim.known() ? dim.value() : std::hash<std::string>{}(dim.str()));
  for (auto [at, end] = by_hash_.equal_range(hash); at != end; ++at) {
    const Encoded& known = at->second;
    if (known.origin == origin && known.in_tail == in_tail && known.type == type) return known.bytes;
  }
  return by_hash_.emplace(hash, Encoded{type, origin, in_tail, encode(type, origin, in_tail)})->second.bytes;
}

std::string_view Descriptors::of_absent_input() {
  static const std::string encoded = [] {
    std::string bytes;
    Writer message(bytes);
    put(message, Desc::kLayoutFieldNumber, "FORMAT_RESERVED");
    return bytes;
  }();
  return encoded;
}

std::string Descriptors::encode(const Type& type, Format origin, bool in_tail) const {
  std::string bytes;
  bytes.reserve(256);
  Writer message(bytes);
  const Layout& layout = type.layout;
  message.add_int32(Desc::kDtypeFieldNumber, info(type.dtype).wire);
  {
    Writer shape(message, Desc::kShapeFieldNumber);
    put(shape, pb::ShapeDef::kDimFieldNumber, stored_shape(type));
  }
  const std::string_view format = name_of(layout.plain() ? origin : layout.format);
  put(message, Desc::kLayoutFieldNumber,
      layout.groups == 1 ? format : fmt::format("{}:{}", format, layout.groups));
  AttrWriter attrs(message, Desc::kAttrFieldNumber);
  if (!layout.plain()) attrs.integer("format_for_int", format_number(layout));
  attrs.text("origin_format", name_of(origin));
  attrs.integers("origin_shape", shown_sizes(type.dims));
  if (!type.fixed()) {
    for (const auto* key : {"shape_range", "origin_shape_range"}) put_ranges(attrs, key, ranges_of(type));
  }
  attrs.flag("origin_shape_initialized", true);
  if (in_tail) attrs.flag("_is_zero_copy_block", true);
  if (with_sizes_ && type.fixed()) message.add_int64(Desc::kSizeFieldNumber, padded_size(type.byte_size()));
  put(message, Desc::kDeviceTypeFieldNumber, "NPU");
  return bytes;
}

Format origin_of(const Value& value, Format input_format) {
  const auto spatial = [](const Node* node) {
    return kind_of(*node) == Kind::convolution || kind_of(*node) == Kind::window;
  };
  if (!value.type.layout.plain()) return value.type.layout.origin;
  if (holds_aipp_settings(*value.producer) || value.producer->notes.contains(notes::gear_choice))
    return Format::nd;
  if (value.producer->notes.contains(notes::aipp_inputs)) return Format::nhwc;
  if (value.producer->is("Data")) return input_format;
  if (value.type.rank() == 4) {  // a model that takes NHWC gives it too, unless the value says otherwise
    const auto is_output = [](const Use& use) { return use.node->is("NetOutput"); };
    const bool stays_nhwc = input_format == Format::nhwc && std::ranges::all_of(value.uses, is_output) &&
                            !value.uses.empty() && !spatial(value.producer) &&
                            !value.producer->is("TransData");
    return stays_nhwc ? Format::nhwc : Format::nchw;
  }
  const bool is_volume = value.type.rank() == 5 &&
                         (spatial(value.producer) || std::ranges::any_of(value.uses, spatial, &Use::node));
  return is_volume ? Format::ncdhw : Format::nd;
}

int64_t buffer_size(const Type& type) {
  return type.fixed() ? type.byte_size() : largest_byte_size(type).value_or(0);
}

bool holds_aipp_settings(const Node& node) {
  const auto* mode = note<std::string>(node, notes::aipp_mode);
  return mode != nullptr && *mode == notes::aipp_settings_mode;
}

Interface interface_of_graph(const Graph& graph, Format input_format) {
  Interface interface;
  const auto record = [&](std::string name, const Value& value) {
    const Type& type = value.type;
    const Format format = type.layout.plain() ? origin_of(value, input_format) : type.layout.format;
    const int64_t size = type.fixed() || value.producer->is("Data") ? buffer_size(type) : 0;
    return PortRecord{std::move(name),    size, static_cast<int>(format), info(type.dtype).api,
                      stored_shape(type), {},   ranges_of(type)};
  };
  for (const Value* input : graph.inputs()) {
    PortRecord& port = interface.inputs.emplace_back(record(input->producer->name, *input));
    for (const auto* key : {notes::shown_dims, notes::free_dims, notes::dynamic_aipp_dims}) {
      if (const Ints* dims = note<Ints>(*input->producer, key)) port.dims = *dims;
    }
    const Ints* buffer = note<Ints>(*input->producer, notes::buffer_dims);
    if (buffer != nullptr && *buffer != port.dims) port.buffer_dims = *buffer;
  }
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    const auto& [node, index, tensor] = graph.output_names[i];
    const std::string name = fmt::format("{}:{}", node, index);  // all that TensorFlow's outputs have
    interface.outputs.push_back(
        record(tensor.empty() ? name : fmt::format("{}:{}", name, tensor), *graph.outputs()[i]));
  }
  return interface;
}

}  // namespace omforge::om
