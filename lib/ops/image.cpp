// Resampling of images.
#include "core/image.h"

#include "ops/lowering.h"
#include "ops/shapes.h"
#include "support/error.h"

namespace omforge {
namespace {

Types infer_resize(const Node& node) {
  const Type& x = node.input_type(0);
  const Dims size = known_dims(*node.input(1));
  need_short_floats(node, x.dtype);
  const auto has_source = [&](size_t i) { return x.dims[i + 2] != 0 || size[i] == 0; };
  require(x.rank() == 4 && size.size() == 2 && has_source(0) && has_source(1), "cannot resize {} to {}",
          to_string(x.dims), to_string(size));
  return {{x.dtype, {x.dims[0], x.dims[1], size[0], size[1]}}};
}

template <bool bilinear>
void lower_resize(const Node& node, Lowering& out) {
  const Sampling sampling{bilinear, node.attr<bool>("align_corners"), node.attr<bool>("half_pixel_centers")};
  out.emit(Resize{sampling, image_of(node.output()->type), image_of(node.input_type(0))}, node);
}

constexpr OpDef op(std::string_view signature, auto lower) {
  return {.signature = signature,
          .kind = Kind::window,
          .infer = infer_resize,
          .lower = lower,
          .keeps_apart = by_item};
}

constexpr OpDef ops[] = {
    op("ResizeNearestNeighborV2(x, size) -> (y) align_corners=false half_pixel_centers=false",
       lower_resize<false>),
    op("ResizeBilinearV2(x, size) -> (y) align_corners=false half_pixel_centers=false dtype=float32",
       lower_resize<true>),
};

}  // namespace

std::span<const OpDef> image_ops() { return ops; }

}  // namespace omforge
