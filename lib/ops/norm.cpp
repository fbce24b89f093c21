// Softmax, and the normalisations that measure their own input.
#include "core/norm.h"

#include "ops/lowering.h"
#include "ops/shapes.h"
#include "support/error.h"

namespace omforge {
namespace {

Types same_floats(const Node& node) {
  const DType dtype = common_dtype(node);
  require(is_float(dtype), "{} does not take {}", node.op->name, name_of(dtype));
  return {{dtype, node.input_type(0).dims}};
}

// The number of elements in a range of the first input's axes.
int64_t extent(const Node& node, int64_t first, int64_t end) {
  const Dims& dims = node.input_type(0).dims;
  return product({dims.begin() + first, dims.begin() + end}).value();
}

int64_t softmax_axis(const Node& node) {
  const auto& axes = node.attr<Ints>("axes");
  support(axes.size() == 1, "a softmax runs over one axis");
  return axis_in(axes[0], node.input_type(0).rank());
}

Types infer_softmax(const Node& node) {
  softmax_axis(node);
  return same_floats(node);
}

template <Normalize::Kind kind>
void lower_softmax(const Node& node, Lowering& out) {
  const int64_t axis = softmax_axis(node);
  const int64_t length = extent(node, axis, axis + 1);
  const int64_t inner = extent(node, axis + 1, node.input_type(0).rank());
  Normalize kernel{.kind = kind, .dtype = node.input_type(0).dtype, .row = {length, {inner}}};
  kernel.rows.add({extent(node, 0, axis), {length * inner}}).add({inner, {1}});
  out.emit(kernel, node);
}

void need_parameters(const Node& node, const Dims& dims) {
  for (size_t slot = 1; slot < node.inputs().size(); ++slot) {
    if (std::ranges::equal(node.input_type(slot).dims, dims, may_equal)) continue;
    fail(Code::invalid_model, "{} has the shape {}, not {}", node.op->inputs[slot].name,
         to_string(node.input_type(slot).dims), to_string(dims));
  }
}

Normalize standardizer(const Node& node) {
  using enum Normalize::Kind;
  return {node.is("RmsNorm") ? root_mean_square : standardize, node.input_type(0).dtype,
          node.attr<float>("epsilon")};
}

int64_t first_layer_axis(const Node& node) {
  if (node.is("RmsNorm")) return std::max<int64_t>(node.input_type(0).rank() - node.input_type(1).rank(), 0);
  const auto axis = node.attr<int64_t>("begin_norm_axis");
  support(axis == node.attr<int64_t>("begin_params_axis"), "LayerNorm's parameters must span its axes");
  return axis_in(axis, node.input_type(0).rank());
}

Types infer_layer_norm(const Node& node) {
  const Dims& dims = node.input_type(0).dims;
  need_parameters(node, {dims.begin() + first_layer_axis(node), dims.end()});
  return same_floats(node);
}

void lower_layer_norm(const Node& node, Lowering& out) {
  const int64_t axis = first_layer_axis(node);
  Normalize kernel = standardizer(node);
  kernel.row = {extent(node, axis, node.input_type(0).rank()), {1, 1}};
  kernel.rows.add({extent(node, 0, axis), {kernel.row.count, 0}});
  out.emit(kernel, node);
}

Types infer_instance_norm(const Node& node) {
  require(node.input_type(0).rank() >= 3, "InstanceNorm needs a batch, channels and at least one more axis");
  need_parameters(node, {node.input_type(0).dims[1]});
  return same_floats(node);
}

void lower_instance_norm(const Node& node, Lowering& out) {
  const int64_t channels = extent(node, 1, 2);
  Normalize kernel = standardizer(node);
  kernel.row = {extent(node, 2, node.input_type(0).rank()), {1, 0}};
  kernel.rows.add({extent(node, 0, 1), {channels * kernel.row.count, 0}})
      .add({channels, {kernel.row.count, 1}});
  out.emit(kernel, node);
}

bool by_row(const Node& node, size_t slot, int64_t axis) {
  return slot == 0 && axis < (node.is("InstanceNorm") ? 1 : first_layer_axis(node));
}

constexpr OpDef norm(std::string_view signature, auto infer, auto lower) {
  return {
      .signature = signature, .kind = Kind::normalize, .infer = infer, .lower = lower, .keeps_apart = by_row};
}

constexpr OpDef ops[] = {
    {"SoftmaxV2(x) -> (y) axes=[-1] half_to_float=false", Kind::normalize, infer_softmax,
     lower_softmax<Normalize::Kind::softmax>},
    {"LogSoftmaxV2(logits) -> (logsoftmax) axes=[-1]", Kind::normalize, infer_softmax,
     lower_softmax<Normalize::Kind::log_softmax>},
    norm("LayerNorm(x, gamma, beta) -> (y, mean, variance) begin_norm_axis=0 begin_params_axis=0 "
         "epsilon=1e-07",
         infer_layer_norm, lower_layer_norm),
    norm("RmsNorm(x, gamma) -> (y, rstd) epsilon=1e-06", infer_layer_norm, lower_layer_norm),
    norm("InstanceNorm(x, gamma, beta) -> (y, mean, variance) data_format='NCHW' epsilon=1e-06",
         infer_instance_norm, lower_instance_norm),
};

}  // namespace

std::span<const OpDef> norm_ops() { return ops; }

}  // namespace omforge
