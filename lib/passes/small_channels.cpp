// --enable_small_channel: a first convolution pads its few channels to 4, not to a whole block.
#include "ops/op.h"
#include "passes/passes.h"

namespace omforge {
namespace {

constexpr int16_t few_channels = 4;

// A first convolution is one whose image has just left the model's own layout.
bool gains(const Node& node) {
  if (!node.is("Conv2D") || !node.input(0)->producer->is("TransData")) return false;
  const Value& filter = *node.input(1);
  if (filter.constant() == nullptr || filter.type.dtype != DType::f16) return false;
  const Ints& sizes = filter.constant()->dims();
  const Layout& layout = filter.type.layout;
  const bool is_depthwise = sizes[0] == 1 && sizes[1] == 1;
  return layout.format == Format::fractal_z && layout.groups == 1 && filter.uses.size() == 1 &&
         sizes[1] <= few_channels && sizes[2] * sizes[3] > 1 && !is_depthwise;
}

}  // namespace

void pack_small_channels(Graph& graph, PassContext& context) {
  if (!context.small_channels) return;
  for (Node& node : graph) {
    if (!gains(node)) continue;
    Value& filter = *node.input(1);
    filter.type.layout.format = Format::fractal_z_c04;
    *filter.producer->weight = Weight::of(filter.constant()->unrounded(), filter.constant()->dims())
                                   .cast(DType::f16)
                                   .laid_out(filter.type.layout);

    Value& image = *node.input(0);
    if (!context.chip->packs_images || image.uses.size() > 1) continue;
    image.type.layout = {Format::nc1hwc0_c04, image.type.layout.origin, few_channels};
    image.producer->set_attr("dst_format", std::string(name_of(Format::nc1hwc0_c04)));
  }
}

}  // namespace omforge
