#include "import/onnx/table.h"

#include <unordered_map>

#include "import/onnx/import.h"
#include "import/onnx/noise.h"

namespace omforge {
namespace onnx {
namespace {

const std::unordered_multimap<Bytes, const Importer*>& table() {
  static const auto rows = [] {
    std::unordered_multimap<Bytes, const Importer*> result(256);
    for (const auto family : {ascend_importers,    attention_importers,
                              einsum_importers,    flow_importers,
                              index_importers,     integer_importers,
                              loss_importers,      math_importers,
                              microsoft_importers, microsoft_attention_importers,
                              norm_importers,      packing_importers,
                              patches_importers,   product_importers,
                              quantized_importers, recurrent_importers,
                              resize_importers,    sample_importers,
                              search_importers,    sequence_importers,
                              shape_importers,     signal_importers,
                              window_importers}) {
      for (const Importer& importer : family()) result.emplace(importer.op_type, &importer);
    }
    return result;
  }();
  return rows;
}

}  // namespace

const Importer* find_importer(Bytes domain, Bytes op_type) {
  if (domain == fed_prefix) return &fed_noise;
  if (is_default_domain(domain)) domain = "";
  for (auto [row, end] = table().equal_range(op_type); row != end; ++row) {
    if (row->second->domain == domain) return row->second;
  }
  return nullptr;
}

}  // namespace onnx

std::vector<std::string> onnx_operators() {
  std::vector<std::string> names;
  for (const auto& [name, importer] : onnx::table())
    names.push_back(importer->domain.empty() ? std::string(name)
                                             : fmt::format("{}.{}", importer->domain, name));
  std::ranges::sort(names);
  return names;
}

}  // namespace omforge
