#include "ops/aipp.h"

#include "ops/lowering.h"
#include "ops/shapes.h"

namespace omforge {
namespace {

// The result's type is the model's, since the settings may be unknown until run time.
Types infer_aipp(const Node& node) {
  require(node.outputs.size() == 1 && node.output()->type.rank() == 4, "the result is not a batch of images");
  require(node.input(1) != nullptr, "its settings are missing");
  const Aipp kernel = aipp_kernel(node);
  require(kernel.dtype == DType::f16 || kernel.dtype == DType::f32 || kernel.dtype == DType::u8,
          "it cannot give {}", name_of(kernel.dtype));
  require(kernel.channels <= 3, "it cannot give {} channels", kernel.channels);
  require(node.input_type(1).byte_size() >= aipp_settings_bytes(kernel.settings_per_image ? kernel.batch : 1),
          "its settings are too short");
  return infer_given(node);
}

void lower_aipp(const Node& node, Lowering& out) { out.emit(aipp_kernel(node), node); }

// The attributes are ours.
constexpr OpDef ops[] = {
    {"Aipp(images, params?) -> (features) channels_last=false padding_value=0.0", Kind::normalize, infer_aipp,
     lower_aipp},
};

}  // namespace

std::span<const OpDef> aipp_ops() { return ops; }

Aipp aipp_kernel(const Node& node) {
  const Ints sizes = node.output()->type.sizes();
  const bool channels_last = node.attr<bool>("channels_last");
  return {.dtype = node.output()->type.dtype,
          .channels_last = channels_last,
          .settings_per_image = node.input(1)->constant() == nullptr,
          .padding_value = node.attr<float>("padding_value"),
          .batch = sizes[0],
          .channels = sizes[channels_last ? 3 : 1],
          .height = sizes[channels_last ? 1 : 2],
          .width = sizes[channels_last ? 2 : 3],
          .raw_bytes = node.input_type(0).byte_size()};
}

const Node* aipp_reading(const Value& value) {
  const bool is_read = !value.uses.empty() && value.uses[0].node->is("Aipp") && value.uses[0].slot == 0;
  return is_read ? value.uses[0].node : nullptr;
}

}  // namespace omforge
