// Operators that read or write by indices that are data.
#include "core/index.h"

#include "ops/lowering.h"
#include "ops/shapes.h"
#include "support/error.h"

namespace omforge {
namespace {

int64_t gather_axis(const Node& node) {
  const Ints axis = constant_ints(node, 2);
  require(axis.size() == 1, "a gather runs along one axis");
  return axis_in(axis[0], node.input_type(0).rank());
}

Types infer_gather(const Node& node) {
  const Type& indices = node.input_type(1);
  require(is_integer(indices.dtype), "indices cannot be {}", name_of(indices.dtype));
  Type y{node.input_type(0).dtype, node.input_type(0).dims};
  const auto place = y.dims.erase(y.dims.begin() + gather_axis(node));
  y.dims.insert(place, indices.dims.begin(), indices.dims.end());
  return {y};
}

void lower_gather(const Node& node, Lowering& out) {
  const Ints sizes = node.input_type(0).sizes();
  const int64_t axis = gather_axis(node);
  out.emit(Gather{.index_dtype = node.input_type(1).dtype,
                  .outer = element_count(std::span(sizes).first(axis)),
                  .axis_size = sizes[axis],
                  .indices = node.input_type(1).size(),
                  .slice_bytes = contiguous_strides(sizes)[axis] * size_of(node.input_type(0).dtype)},
           node);
}

constexpr OpDef ops[] = {
    {"GatherV2(x, indices, axis) -> (y) batch_dims=0 is_preprocessed=false negative_index_support=true",
     Kind::move, infer_gather, lower_gather},
};

}  // namespace

std::span<const OpDef> index_ops() { return ops; }

}  // namespace omforge
