// The graph's edges, views, and changes of type and layout.
#include "ops/lowering.h"
#include "ops/reformat.h"
#include "ops/shapes.h"
#include "support/error.h"

namespace omforge {
namespace {

Types infer_same(const Node& node) { return {node.input_type(0)}; }

void lower_nothing(const Node&, Lowering&) {}

// A view that the planner could not lay over its input, and a cast, run over the stored elements.
void lower_flat(const Node& node, Lowering& out) { out.copy_all(node.output(), node.input(0)); }

Types infer_reshape(const Node& node) {
  const Type& x = node.input_type(0);
  return {{x.dtype, reshaped(x.dims, known_dims(*node.input(1)), node.attr<int64_t>("allowzero") != 0)}};
}

Types infer_cast(const Node& node) {
  const std::optional<DType> dtype = find_dtype(&DTypeInfo::api, node.attr<int64_t>("dst_type"));
  support(dtype.has_value(), "there is no cast to type {}", node.attr<int64_t>("dst_type"));
  return {{*dtype, node.input_type(0).dims}};
}

void lower_trans_data(const Node& node, Lowering& out) {
  const Type& from = node.input_type(0);
  const Type& to = node.output()->type;
  const Lowering::Operands operands{node.output(), node.input(0)};
  if (to.byte_size() != to.size() * size_of(to.dtype)) out.emit(Clear{to.byte_size()}, {node.output()});
  if (!from.layout.plain() && !to.layout.plain())
    return out.copy(node.output(), node.input(0), copy_axes(to, from));

  const Ints sizes = to.sizes();
  const auto emit = [&](const Copy& part) { out.emit(part, operands); };
  if (from.layout.plain()) {
    to.storage().packing({to.dtype, to.dtype}, contiguous_strides(sizes), {}, emit);
  } else {
    from.storage().unpacking({to.dtype, to.dtype}, contiguous_strides(sizes), emit);
  }
}

bool cast_works_in(const Node& node, const Layout&) {
  return is_float(node.input_type(0).dtype) && is_float(node.output()->type.dtype);
}

Weight same_weight(const Node& node, const Weight& x) { return x.reshaped(node.output()->type.sizes()); }
Weight cast_weight(const Node& node, const Weight& x) { return x.cast(node.output()->type.dtype); }

constexpr OpDef ops[] = {
    {"Data(x) -> (y) index=0", Kind::boundary, infer_given, lower_nothing},
    {"Const() -> (y)", Kind::boundary, infer_given, lower_nothing},
    {"NetOutput(__input*) -> ()", Kind::boundary, infer_given, lower_nothing},
    {"Identity(x) -> (y)", Kind::view, infer_same, lower_flat, nullptr, same_weight},
    {"Reshape(x, shape) -> (y) axis=0 num_axes=-1 allowzero=0", Kind::view, infer_reshape, lower_flat,
     nullptr, same_weight},
    {"ReFormat(x) -> (y)", Kind::view, infer_reformat, lower_flat},
    {"Cast(x) -> (y) dst_type=0", Kind::cast, infer_cast, lower_flat, cast_works_in, cast_weight},
    {"TransData(src) -> (dst) src_format='' dst_format='' src_subformat=0 dst_subformat=0 groups=1",
     Kind::move, infer_same, lower_trans_data},
};

}  // namespace

std::span<const OpDef> graph_ops() { return ops; }

}  // namespace omforge
