#include "om/queries.h"

#include <algorithm>
#include <limits>

#include "core/dtype.h"
#include "core/layout.h"
#include "om/notes.h"
#include "support/text.h"

namespace omforge::om {
namespace {

constexpr int sequence_format = 47;  // NCL, which only the vendor writes
constexpr int reserved_format = 40;
constexpr int layout_bits = 0xff;  // the rest of a format gives groups and the block size

int format_of(const pb::TensorDescriptor& tensor) {
  if (const pb::AttrDef& number = attr(tensor.attr(), "format_for_int"); number.has_i()) {
    return static_cast<int>(number.i());
  }
  const std::string_view name = std::string_view(tensor.layout()).substr(0, tensor.layout().find(':'));
  if (const std::optional<Format> format = find_format(name)) return static_cast<int>(*format);
  return name == "NCL" ? sequence_format : reserved_format;
}

int api_dtype_of(const pb::TensorDescriptor& tensor) {
  const int wire = tensor.dtype();
  if (const auto dtype = find_dtype(&DTypeInfo::wire, wire)) return info(*dtype).api;
  // The types that we have no use for: undefined, those that the numberings share, and the newest.
  if (wire == 0) return 28;
  return wire >= 28 && wire <= 40 ? wire + 1 : wire;
}

template <class T>
auto to_vector(const T& repeated) {
  return std::vector(repeated.begin(), repeated.end());
}

PortRecord port_of(std::string name, const pb::TensorDescriptor& tensor, int64_t size) {
  PortRecord port{std::move(name), size, format_of(tensor), api_dtype_of(tensor),
                  to_vector(tensor.shape().dim())};
  for (const auto& range : attr(tensor.attr(), "shape_range").list_list_int().list_list_i())
    port.ranges.insert(port.ranges.end(), range.list_i().begin(), range.list_i().end());
  return port;
}

PortRecord input_port(const pb::OpDef& op) {
  const auto& tensor = op.input_desc().empty() ? pb::TensorDescriptor::default_instance() : op.input_desc(0);
  PortRecord port = port_of(op.name(), tensor, tensor.size());
  for (const std::string_view key : {notes::free_dims, notes::dynamic_aipp_dims}) {
    if (has_attr(op.attr(), key)) port.dims = to_vector(attr(op.attr(), key).list().i());
  }
  if (const auto buffer = to_vector(attr(op.attr(), notes::buffer_dims).list().i()); buffer != port.dims)
    port.buffer_dims = buffer;
  return port;
}

std::vector<PortRecord> input_ports(const pb::GraphDef& graph) {
  std::vector<std::pair<int64_t, PortRecord>> indexed;
  for (const pb::OpDef& op : graph.op()) {
    if (!is_input(op)) continue;
    const pb::AttrDef& index = attr(op.attr(), "index");
    indexed.emplace_back(index.has_i() ? index.i() : std::ssize(indexed), input_port(op));
  }
  std::ranges::stable_sort(indexed, {}, &std::pair<int64_t, PortRecord>::first);
  std::vector<PortRecord> ports;
  ports.reserve(indexed.size());
  for (auto& [index, port] : indexed) ports.push_back(std::move(port));
  return ports;
}

std::string output_name(const pb::OpDef& net_output, int i, const pb::AttrList& names) {
  const std::string source = i < net_output.src_name_size() ? net_output.src_name(i) : "";
  const int64_t index = i < net_output.src_index_size() ? net_output.src_index(i) : 0;
  if (names.s_size() != net_output.input_desc_size()) return fmt::format("output_{}_{}_{}", i, source, index);
  const std::string& name = names.s(i);
  return name.find(':') == std::string::npos ? fmt::format("{}:{}", name, index) : name;
}

std::vector<PortRecord> output_ports(const pb::ModelDef& model, const pb::OpDef& net_output) {
  const pb::AttrList& names = attr(model.attr(), "attr_model_out_nodes_name").list();
  // In omg's files NetOutput still converts its inputs.
  const bool converts = made_by_omg(model) && net_output.output_desc_size() == net_output.input_desc_size();
  std::vector<PortRecord> ports;
  for (int i = 0; i < net_output.input_desc_size(); ++i) {
    const pb::TensorDescriptor& tensor = converts ? net_output.output_desc(i) : net_output.input_desc(i);
    ports.push_back(port_of(output_name(net_output, i, names), tensor, byte_count(tensor).value_or(0)));
  }
  return ports;
}

void read_gears(const Attrs& selector, Gears& gears) {
  const int64_t kind = attr(selector, notes::gear_kind).i();
  gears.kind = kind == 1 ? GearKind::batch : kind == 2 ? GearKind::image_size : GearKind::dims;
  gears.input_order = to_vector(attr(selector, notes::gear_input_order).list().s());
  // Each gear has an attribute, which bounds a damaged count.
  const int64_t count = std::min<int64_t>(attr(selector, notes::gear_count).i(), selector.size());
  for (int64_t i = 0; i < count; ++i) {
    gears.values.push_back(to_vector(attr(selector, fmt::format(notes::gear_values, i)).list().i()));
  }
}

Launch launch_of(const pb::KernelContext& context) {
  switch (context.kernel_type()) {
    case 2:
    case 11:  // with vector cores
    case 12: return {Engine::ai_core, context.op_index()};
    case custom_aicpu_kernel_type: return {Engine::custom_aicpu, context.op_index()};
    case 0:  // omg's library
    case 6:  // the AI CPU
    case 8: return {Engine::builtin, context.op_index()};
    default: return {};
  }
}

}  // namespace

Launch launch_of(const pb::TaskDef& task) {
  switch (TaskType{task.type()}) {
    case TaskType::kernel: return launch_of(task.kernel().context());
    case TaskType::kernel_with_handle: return launch_of(task.kernel_with_handle().context());
    case TaskType::tensorflow_kernel: return {Engine::builtin, task.kernel_ex().op_index()};
    default: return {};
  }
}

bool is_input(const pb::OpDef& op) {
  return op.type() == "Data" || op.type() == "AippData" || op.type() == "RefData";
}

bool made_by_omg(const pb::ModelDef& model) {
  return has_attr(model.attr(), "batch_num") && !has_attr(model.attr(), "zero_copy_memory_size");
}

std::optional<int64_t> byte_count(const pb::TensorDescriptor& tensor) {
  const auto dtype = find_dtype(&DTypeInfo::wire, tensor.dtype());
  if (!dtype) return std::nullopt;
  int64_t bytes = size_of(*dtype);
  for (const int64_t dim : tensor.shape().dim()) {
    if (dim < 0) return std::nullopt;
    if (__builtin_mul_overflow(bytes, dim, &bytes)) bytes = std::numeric_limits<int64_t>::max();
  }
  return bytes;
}

std::vector<int64_t> origin_dims(const pb::TensorDescriptor& tensor) {
  const auto& origin = attr(tensor.attr(), "origin_shape").list().i();
  const auto& dims = origin.empty() ? tensor.shape().dim() : origin;
  return {dims.begin(), dims.end()};
}

Interface interface_of(const pb::ModelDef& model) {
  const pb::GraphDef& root = model.graph(0);
  Interface interface = {.inputs = input_ports(root)};
  for (const pb::OpDef& op : root.op()) {
    if (op.type() == "NetOutput") {
      interface.outputs = output_ports(model, op);
      interface.gears.output_shapes = to_vector(attr(op.attr(), notes::gear_output_dims).list().s());
    } else if (op.type() == "Case" && has_attr(op.attr(), notes::gear_count) &&
               interface.gears.values.empty()) {
      read_gears(op.attr(), interface.gears);
    }
  }
  return interface;
}

std::string format_name(int format) {
  const int number = format & layout_bits;
  const std::string_view name = number == sequence_format ? "NCL" : name_of(static_cast<Format>(number));
  return name.empty() ? fmt::format("format {}", format) : std::string(name);
}

std::string dtype_name(int api_number) {
  const auto dtype = find_dtype(&DTypeInfo::api, api_number);
  return dtype ? std::string(name_of(*dtype)) : fmt::format("type {}", api_number);
}

std::string describe(const PortRecord& port) {
  std::vector<std::string> dims;
  for (const int64_t dim : port.dims) {
    const size_t low = 2 * dims.size();
    const bool bounded = dim < 0 && low + 1 < port.ranges.size() && port.ranges[low + 1] >= 0;
    dims.push_back(bounded ? fmt::format("{}~{}", port.ranges[low], port.ranges[low + 1])
                           : std::to_string(dim));
  }
  const std::string text =
      fmt::format("{} {} [{}]", dtype_name(port.dtype), format_name(port.format), join(dims, ","));
  return port.size <= 0 && !port.ranges.empty() ? text : fmt::format("{}, {} bytes", text, port.size);
}

}  // namespace omforge::om
