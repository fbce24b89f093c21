#include "om/records.h"

#include "om/bytes.h"

namespace omforge::om {
namespace {

enum class Record : uint32_t {
  inputs,
  outputs,
  batch_gears,
  image_size_gears,
  dims_gears,
  output_shapes,
  input_order,
};

constexpr uint32_t kernel_magic = 0x5D776EFD;

// A string or a vector of dims, as its bytes.
template <class Row>
std::string_view bytes_of(const Row& row) {
  return {reinterpret_cast<const char*>(row.data()), row.size() * sizeof(typename Row::value_type)};
}

template <class Row>
Row read_row(ByteReader& reader, uint32_t length) {
  using Element = typename Row::value_type;
  ByteReader elements = reader.part(length * sizeof(Element));  // first, since the length may be damaged
  Row row(length, Element{});
  for (Element& element : row) element = elements.read<Element>();
  return row;
}

std::string port_list(std::span<const PortRecord> ports) {
  std::string bytes;
  append<uint32_t>(bytes, ports.size());
  for (const PortRecord& port : ports) {
    append<int64_t>(bytes, port.size);
    append<int32_t>(bytes, port.format);
    append<int32_t>(bytes, port.dtype);
    // The dims come twice, for two versions of the query. A static model has no ranges.
    const auto& second_dims = port.buffer_dims.empty() ? port.dims : port.buffer_dims;
    const std::string_view fields[] = {port.name, bytes_of(port.dims), bytes_of(second_dims),
                                       bytes_of(port.ranges)};
    for (const std::string_view field : fields) append<uint32_t>(bytes, field.size());
    for (const std::string_view field : fields) bytes += field;
  }
  return bytes;
}

std::vector<PortRecord> read_port_list(ByteReader& reader) {
  std::vector<PortRecord> ports;
  for (auto count = reader.read<uint32_t>(); count > 0; --count) {
    PortRecord& port = ports.emplace_back();
    port.size = reader.read<int64_t>();
    port.format = reader.read<int32_t>();
    port.dtype = reader.read<int32_t>();
    const auto name_size = reader.read<uint32_t>();
    const auto dims_size = reader.read<uint32_t>();
    const auto second_dims_size = reader.read<uint32_t>();
    const auto ranges_size = reader.read<uint32_t>();
    port.name = reader.take(name_size);
    for (ByteReader dims = reader.part(dims_size); !dims.done();) port.dims.push_back(dims.read<int64_t>());
    for (ByteReader dims = reader.part(second_dims_size); !dims.done();)
      port.buffer_dims.push_back(dims.read<int64_t>());
    if (port.buffer_dims == port.dims) port.buffer_dims.clear();
    for (ByteReader ends = reader.part(ranges_size); !ends.done();)
      port.ranges.push_back(ends.read<int64_t>());
  }
  return ports;
}

// A count, each row's length, and then the rows.
template <class Row>
std::string row_list(const std::vector<Row>& rows) {
  std::string bytes;
  append<uint32_t>(bytes, rows.size());
  for (const Row& row : rows) append<uint32_t>(bytes, row.size());
  for (const Row& row : rows) bytes += bytes_of(row);
  return bytes;
}

template <class Row>
std::vector<Row> read_row_list(ByteReader& reader) {
  std::vector<Row> rows;
  for (const uint32_t length : read_row<std::vector<uint32_t>>(reader, reader.read<uint32_t>())) {
    rows.push_back(read_row<Row>(reader, length));
  }
  return rows;
}

// Every batch gear is one number, so this list gives no lengths.
std::string batch_list(const std::vector<std::vector<int64_t>>& gears) {
  std::string bytes;
  append<uint32_t>(bytes, gears.size());
  for (const std::vector<int64_t>& gear : gears) append<int64_t>(bytes, gear.at(0));
  return bytes;
}

std::vector<std::vector<int64_t>> read_batch_list(ByteReader& reader) {
  std::vector<std::vector<int64_t>> gears;
  for (auto count = reader.read<uint32_t>(); count > 0; --count) gears.push_back({reader.read<int64_t>()});
  return gears;
}

}  // namespace

std::string inout_info(std::span<const PortRecord> inputs, std::span<const PortRecord> outputs,
                       const Gears& gears) {
  std::string payload;
  const auto add = [&](Record type, const std::string& value) {
    append<Record>(payload, type);
    append<uint32_t>(payload, value.size());
    payload += value;
  };
  if (!inputs.empty()) add(Record::inputs, port_list(inputs));
  if (!outputs.empty()) add(Record::outputs, port_list(outputs));
  if (gears.kind == GearKind::batch) add(Record::batch_gears, batch_list(gears.values));
  if (gears.kind == GearKind::image_size) add(Record::image_size_gears, row_list(gears.values));
  if (gears.kind == GearKind::dims) add(Record::dims_gears, row_list(gears.values));
  if (!gears.output_shapes.empty()) add(Record::output_shapes, row_list(gears.output_shapes));
  if (!gears.input_order.empty()) add(Record::input_order, row_list(gears.input_order));
  return payload;
}

Interface read_inout_info(std::string_view payload) {
  Interface interface;
  Gears& gears = interface.gears;
  for (ByteReader reader(payload, "a record of inputs and outputs"); !reader.done();) {
    const auto type = reader.read<Record>();
    ByteReader value = reader.part(reader.read<uint32_t>());
    switch (type) {  // Later releases may add kinds, which are skipped.
      case Record::inputs: interface.inputs = read_port_list(value); break;
      case Record::outputs: interface.outputs = read_port_list(value); break;
      case Record::batch_gears:
        gears.kind = GearKind::batch;
        gears.values = read_batch_list(value);
        break;
      case Record::image_size_gears:
      case Record::dims_gears:
        gears.kind = type == Record::dims_gears ? GearKind::dims : GearKind::image_size;
        gears.values = read_row_list<std::vector<int64_t>>(value);
        break;
      case Record::output_shapes: gears.output_shapes = read_row_list<std::string>(value); break;
      case Record::input_order: gears.input_order = read_row_list<std::string>(value); break;
    }
  }
  return interface;
}

std::string kernel_head(const KernelRecord& kernel) {
  std::string head;
  append<uint32_t>(head, kernel_magic);
  append<uint32_t>(head, kernel.name.size());
  append<uint32_t>(head, kernel.binary.size());
  return head.append(kernel.name);
}

std::vector<KernelRecord> read_kernel_store(std::string_view payload) {
  std::vector<KernelRecord> kernels;
  for (ByteReader reader(payload, "a kernel's record"); !reader.done();) {
    if (reader.read<uint32_t>() != kernel_magic) {
      fail(Code::unloadable_model, "kernel record {} does not start with its magic number", kernels.size());
    }
    const auto name_size = reader.read<uint32_t>();
    const auto binary_size = reader.read<uint32_t>();
    kernels.push_back({.name = reader.take(name_size), .binary = reader.take(binary_size)});
  }
  return kernels;
}

}  // namespace omforge::om
