// Matrix products and look-ups.
#include "import/caffe/layer.h"

namespace omforge::caffe {
namespace {

// A filter as large as the image computes the product in the image's own layout, as the vendor's compiler
// does. That saves two conversions, which counts for less than a plain copy of the weights once those are
// many.
bool suits_convolution(const Term& x, int64_t outputs) {
  constexpr int64_t widest_filter = 255;
  constexpr int64_t most_rearranged = 1 << 20;
  if (x->type.rank() != 4) return false;
  const int64_t pixels = x.size(2) * x.size(3);
  return std::max(x.size(2), x.size(3)) <= widest_filter &&
         (pixels == 1 || pixels * x.size(1) <= most_rearranged / outputs);
}

Values inner_product(Layer& l) {
  const int64_t axis = l.axis(1);
  const int64_t outputs = l.positive("num_output");
  const Dim inputs = l.count(axis, l.rank());
  const bool transposed = l.flag("transpose", false);
  const Term weights = l.blob(0, transposed ? Dims{inputs, outputs} : Dims{outputs, inputs}, "weight_filler");
  Dims result(l.dims().begin(), l.dims().begin() + axis);
  result.emplace_back(outputs);

  if (const Term x = l.as_pixel(); axis == 1 && !transposed && suits_convolution(x, outputs)) {
    const Term filter = weights.reshape({outputs, x.dim(1), x.dim(2), x.dim(3)});
    return {l.reshape(l.add("Conv2D", {x, filter, l.bias(1, {outputs}, true)}), result)};
  }
  const Term rows = l.in().reshape({l.count(0, axis), inputs});
  return {l.reshape(
      l.add("MatMulV2", {rows, weights, l.bias(1, {outputs}, true)}, {{"transpose_x2", !transposed}}),
      result)};
}

Values batched_product(Layer& l) {
  const TextField& other = l.message()["batch_matmul_param"];  // the vendor's manual and parser differ
  const auto flag = [&](std::string_view name) { return Attr{name, l.flag(name, other.get(name, false))}; };
  return {l.add("BatchMatMulV2", {l.in(0), l.in(1)}, {flag("adj_x1"), flag("adj_x2")})};
}

Value* indices(Layer& l, size_t slot) { return l.cast(l.bottom(slot).value, DType::i32); }

Values embed(Layer& l) {
  const int64_t outputs = l.positive("num_output");
  const Term rows =
      l.term(l.gather(l.blob(0, {l.positive("input_dim"), outputs}, "weight_filler"), indices(l, 0), 0));
  Value* const bias = l.bias(1, {outputs}, true);
  return {bias != nullptr ? rows + bias : rows};
}

Values batch_reindex(Layer& l) { return {l.gather(l.in(0), indices(l, 1), 0)}; }

constexpr Importer importers[] = {
    {"BatchReindex", batch_reindex, "", false},
    {"BatchedMatMul", batched_product, "batched_matmul_param adj_x1 adj_x2"},
    {"Embed", embed, "embed_param num_output input_dim bias_term", false},
    {"InnerProduct", inner_product, "inner_product_param num_output bias_term axis transpose"},
};

}  // namespace

std::span<const Importer> product_importers() { return importers; }

}  // namespace omforge::caffe
