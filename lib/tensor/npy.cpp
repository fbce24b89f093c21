#include "tensor/npy.h"

#include <charconv>
#include <cstring>
#include <numeric>

#include "support/error.h"
#include "support/output_file.h"
#include "support/text.h"
#include "tensor/weight.h"

namespace omforge {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

std::string type_code(DType dtype) { return fmt::format("{}{}", info(dtype).kind, size_of(dtype)); }

// The header is a Python dict. Returns what follows a key, up to one of the `ends`.
std::string_view field(std::string_view header, std::string_view key, std::string_view ends) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) return {};
  return trim(header.substr(colon + 1, header.find_first_of(ends, colon) - colon - 1));
}

}  // namespace

bool is_npy(std::string_view bytes) { return bytes.starts_with(magic); }

Tensor parse_npy(std::string_view bytes, std::string_view file_name) {
  const auto need = [&](bool holds, std::string_view otherwise) {
    if (holds) return;
    throw Error(Code::bad_value, fmt::format("\"{}\" {}", file_name, otherwise),
                "save one array of numbers with numpy.save");
  };
  std::string_view rest = bytes;
  need(is_npy(rest) && rest.size() >= 12, "is not an .npy file");
  const bool first_version = rest[6] == 1;
  const size_t header_size = first_version ? load<uint16_t>(&rest[8]) : load<uint32_t>(&rest[8]);
  rest.remove_prefix(first_version ? 10 : 12);
  need(header_size <= rest.size(), "is cut short");
  const std::string_view header = rest.substr(0, header_size);
  rest.remove_prefix(header_size);

  const std::string_view descr = field(header, "descr", ",}");  // such as '<f4', or 'f4'
  const auto* type = std::ranges::find_if(dtypes, [&](const DTypeInfo& row) {
    return (descr.size() == 4 || descr.size() == 5) &&
           descr.substr(descr.size() - 3, 2) == type_code(row.dtype);
  });
  need(type != std::end(dtypes), fmt::format("has the element type {}, which is not a plain number", descr));

  Ints dims;
  const std::string_view shape = field(header, "shape", ")");
  need(shape.starts_with('('), "has no shape");
  for (const std::string_view item : split(shape.substr(1), ',')) {
    const std::string_view digits = trim(item);
    if (digits.empty()) continue;
    need(std::from_chars(digits.begin(), digits.end(), dims.emplace_back()).ec == std::errc{},
         "has a bad shape");
  }
  need(element_count(dims) * type->size <= std::ssize(rest), "is cut short");

  Weight values(nullptr, rest.data(), type->dtype, dims);
  if (field(header, "fortran_order", ",}").starts_with("True")) {
    Ints reversed(dims.size());
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    values = values.reshaped({dims.rbegin(), dims.rend()}).transposed(reversed);
  }
  Tensor tensor(type->dtype, dims);
  std::byte* const data = tensor.data.get();
  values.write({0, tensor.size()}, data);
  if (descr[1] == '>') {
    for (std::byte* at = data; at < data + tensor.byte_size(); at += type->size)
      std::reverse(at, at + type->size);
  }
  return tensor;
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  const Weight values = Weight(tensor).cast(tensor.dtype == DType::bf16 ? DType::f32 : tensor.dtype);
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{})}}",
                                   size_of(values.dtype()) == 1 ? '|' : '<', type_code(values.dtype()),
                                   join(tensor.dims, ", "), tensor.dims.size() == 1 ? "," : "");
  constexpr int64_t prefix_size = 10;
  header.resize(round_up(prefix_size + std::ssize(header) + 1, 64) - prefix_size, ' ');
  header.back() = '\n';
  const std::string head = fmt::format("{}\x01{}{}{}{}", magic, '\0', static_cast<char>(header.size() & 0xff),
                                       static_cast<char>(header.size() >> 8), header);

  OutputFile file(path, std::ssize(head) + values.byte_size());
  file.write(0, head);
  file.write(std::ssize(head),
             {reinterpret_cast<const char*>(values.bytes().get()), static_cast<size_t>(values.byte_size())});
  file.commit();
}

}  // namespace omforge
