// Pooling.
#include "core/pool.h"

#include "ops/lowering.h"
#include "ops/shapes.h"
#include "support/error.h"

namespace omforge {
namespace {

Windows windows_of(const Node& node) {
  const auto& size = node.attr<Ints>("ksize");
  const int64_t rank = node.input_type(0).rank();
  require(rank == (node.op->name.ends_with("3D") ? 5 : 4) && std::ssize(size) == rank,
          "a window of {} does not fit a tensor of rank {}", to_string(size), rank);
  return {{size.begin() + 2, size.end()},
          node.attr<Ints>("strides"),
          node.has_attr("dilation") ? node.attr<Ints>("dilation") : Ints(rank, 1),
          node.attr<Ints>("pads")};
}

Types infer(const Node& node) {
  const Type& x = node.input_type(0);
  const bool small_integers = size_of(x.dtype) <= 2 && node.op->name.starts_with("Max");  // exact in float32
  if (!small_integers) need_short_floats(node, x.dtype);
  const Windows windows = windows_of(node);
  const bool round_up =
      node.is("MaxPool3D") ? node.attr<int64_t>("ceil_mode") != 0 : node.attr<bool>("ceil_mode");
  Type y{x.dtype, x.dims};
  for (int64_t i = 0; i < windows.rank; ++i) y.dims[i + 2] = windows.positions(i, x.dims[i + 2], round_up);
  return {y};
}

void emit(const Node& node, Pool::Kind kind, Lowering& out) {
  Pool kernel{.kind = kind, .result = image_of(node.output()->type), .image = image_of(node.input_type(0))};
  std::ranges::copy(windows_of(node).axes, kernel.window);
  out.emit(kernel, node);
}

void lower_max(const Node& node, Lowering& out) { emit(node, Pool::Kind::max, out); }

void lower_average(const Node& node, Lowering& out) {
  const bool with_pads =
      node.is("AvgPool3D") ? node.attr<bool>("count_include_pad") : !node.attr<bool>("exclusive");
  emit(node, with_pads ? Pool::Kind::padded_average : Pool::Kind::average, out);
}

constexpr OpDef op(std::string_view signature, auto lower) {
  return {
      .signature = signature, .kind = Kind::window, .infer = infer, .lower = lower, .keeps_apart = by_item};
}

constexpr OpDef ops[] = {
    op("MaxPoolV3(x) -> (y) ksize=[] strides=[1,1,1,1] padding_mode='CALCULATED' pads=[0,0,0,0] "
       "data_format='NCHW' global_pooling=false ceil_mode=false",
       lower_max),
    op("AvgPoolV2(x) -> (y) ksize=[] strides=[1,1,1,1] padding_mode='CALCULATED' pads=[0,0,0,0] "
       "data_format='NCHW' global_pooling=false ceil_mode=false exclusive=true divisor_override=0",
       lower_average),
    op("MaxPool3D(x) -> (y) ksize=[] strides=[1,1,1,1,1] padding='CALCULATED' pads=[0,0,0,0,0,0] "
       "dilation=[1,1,1,1,1] ceil_mode=0 data_format='NCDHW'",
       lower_max),
    op("AvgPool3D(x) -> (y) ksize=[] strides=[1,1,1,1,1] pads=[0,0,0,0,0,0] ceil_mode=false "
       "count_include_pad=true divisor_override=0 data_format='NCDHW'",
       lower_average),
};

}  // namespace

std::span<const OpDef> pool_ops() { return ops; }

}  // namespace omforge
