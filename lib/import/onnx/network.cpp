// Matrix products and normalisations.
#include "import/onnx/node.h"

namespace omforge::onnx {
namespace {

Value* times(SourceNode& n, Value* x, float factor) {
  return factor == 1 ? x : n.add("Mul", {x, n.scalar_like(factor, x)});
}

// The cube takes neither integers nor float64. For those, all the products are made and then summed.
Value* product_by_elements(SourceNode& n, Value* left, Value* right) {
  Ints rows = left->type.sizes();
  Ints columns = right->type.sizes();
  require(rows.size() >= 2 && columns.size() >= 2 && rows.back() == columns.end()[-2],
          "cannot multiply {} by {}", to_string(rows), to_string(columns));
  rows.push_back(1);
  columns.insert(columns.end() - 2, 1);
  Value* const products = n.add("Mul", {n.reshape(left, rows), n.reshape(right, columns)});
  support(products->type.size() <= 1 << 28, "a matrix product of this size cannot be in {}",
          name_of(n.dtype()));
  return n.reduce("Sum", products, {products->type.rank() - 2}, false);
}

bool suits_cube(DType dtype) { return is_float(dtype) && dtype != DType::f64; }

Values gemm(SourceNode& n) {
  const auto factor = [&](size_t slot, Bytes flag) {
    return n.flag(flag) ? n.transpose(n.input(slot), {1, 0}) : n.input(slot);
  };
  const Attrs flags{{"transpose_x1", n.flag("transA")}, {"transpose_x2", n.flag("transB")}};
  Value* product = nullptr;
  if (suits_cube(n.dtype())) {
    product = n.add("MatMulV2", {n.input(0), n.input(1)}, flags);
  } else {
    Value* const left = factor(0, "transA");
    product = product_by_elements(n, left, factor(1, "transB"));
  }
  product = times(n, product, n.real("alpha", 1));
  if (n.optional_input(2) == nullptr || n.real("beta", 1) == 0) return {product};
  return {n.add("Add", {product, times(n, n.input(2), n.real("beta", 1))})};
}

// A vector counts as a matrix of one row on the left, and of one column on the right.
Values matmul(SourceNode& n) {
  Value* const left = n.rank(0) == 1 ? n.reshape(n.input(0), {1, n.sizes(0)[0]}) : n.input(0);
  Value* const right = n.rank(1) == 1 ? n.reshape(n.input(1), {n.sizes(1)[0], 1}) : n.input(1);
  Value* const product =
      suits_cube(n.dtype())
          ? n.add(n.rank(0) <= 2 && n.rank(1) <= 2 ? "MatMulV2" : "BatchMatMulV2", {left, right})
          : product_by_elements(n, left, right);
  Ints sizes = product->type.sizes();
  if (n.rank(0) == 1) sizes.erase(sizes.end() - 2);
  if (n.rank(1) == 1) sizes.pop_back();
  return {n.reshape(product, sizes)};
}

// Before opset 13, all the axes from the given one on count as one.
Value* softmax_as(SourceNode& n, std::string_view op) {
  const Ints sizes = n.sizes();
  const int64_t axis = n.axis(n.opset() < 13 ? 1 : -1);
  const int64_t length = element_count(std::span(sizes).subspan(axis));
  if (n.opset() >= 13 || length == sizes[axis]) return n.add(op, {n.input()}, {{"axes", Ints{axis}}});
  Value* const rows = n.reshape(n.input(), {element_count(std::span(sizes).first(axis)), length});
  return n.reshape(n.add(op, {rows}), sizes);
}

Values softmax(SourceNode& n) { return {softmax_as(n, "SoftmaxV2")}; }
Values log_softmax(SourceNode& n) { return {softmax_as(n, "LogSoftmaxV2")}; }

Attrs epsilon(const SourceNode& n) { return {{"epsilon", n.real("epsilon", 1e-5F)}}; }

Values batch_norm(SourceNode& n) {
  if (n.flag("training_mode")) {
    throw Error(Code::unsupported_operator, "it is in training mode", "call model.eval() before exporting");
  }
  support(n.flag("spatial", true), "statistics for each element (spatial=0) are not supported");
  // The statistics may be wider than the data, and need it.
  const DType dtype = n.input()->type.dtype;
  const auto wider = [](const Value* a, const Value* b) {
    return size_of(a->type.dtype) < size_of(b->type.dtype);
  };
  const DType widest = std::ranges::max(n.inputs(), wider)->type.dtype;
  Values inputs;
  for (Value* input : n.inputs()) inputs.push_back(n.cast(input, widest));
  return {n.cast(n.add("BatchNorm", inputs, epsilon(n)), dtype)};
}

Values instance_norm(SourceNode& n) { return {n.add("InstanceNorm", n.inputs(), epsilon(n))}; }

Values group_norm(SourceNode& n) {
  Value* const x = n.input();
  const Ints sizes = n.sizes();
  const int64_t groups = n.integer("num_groups");
  require(n.rank() >= 2 && groups >= 1 && sizes[1] % groups == 0, "{} does not split into {} groups",
          to_string(sizes), groups);
  const auto all = [&](double value) { return n.expand(n.scalar_like(value, x), {groups}); };
  Value* const grouped =
      n.reshape(x, {sizes[0], groups, 1, element_count(std::span(sizes).subspan(1)) / groups});
  // Until opset 21 the parameters are for each group, and from then on for each channel.
  if (n.sizes(1) == Ints{groups})
    return {n.reshape(n.add("InstanceNorm", {grouped, n.input(1), n.input(2)}, epsilon(n)), sizes)};
  Value* const y = n.reshape(n.add("InstanceNorm", {grouped, all(1), all(0)}, epsilon(n)), sizes);
  Ints channel(n.rank() - 1, 1);
  channel[0] = sizes[1];
  return {n.add("FusedMulAdd", {y, n.reshape(n.input(1), channel), n.reshape(n.input(2), channel)})};
}

Value* mean_square(SourceNode& n, Value* x, const Ints& axes) {
  return n.reduce("Mean", n.add("Square", {x}), axes, true);
}

Value* inverse_root(SourceNode& n, Value* variance) {
  return n.add("Rsqrt", {n.add("Add", {variance, n.scalar_like(n.real("epsilon", 1e-5F), variance)})});
}

Values layer_norm(SourceNode& n) {
  Value* const x = n.input();
  const int64_t axis = n.axis(-1);
  const Ints sizes = n.sizes();
  const Ints layer(sizes.begin() + axis, sizes.end());
  Value* const bias = n.optional_input(2) != nullptr ? n.input(2) : n.scalar_like(0, x);
  Attrs attrs = epsilon(n);
  attrs.insert(attrs.end(), {{"begin_norm_axis", axis}, {"begin_params_axis", axis}});
  const auto normalised = [&](Value* gamma, Value* beta) {
    return n.add("LayerNorm", {x, n.expand(gamma, layer), n.expand(beta, layer)}, attrs);
  };
  const bool within_layer = std::max(n.rank(1), bias->type.rank()) <= std::ssize(layer);
  Values outputs{within_layer ? normalised(n.input(1), bias)
                              : n.add("FusedMulAdd", {normalised(n.scalar_like(1, x), n.scalar_like(0, x)),
                                                      n.input(1), bias})};
  if (n.output_count() == 1) return outputs;

  Value* const wide = n.cast(x, dtype_from(n.integer("stash_type", 1)));
  const Ints axes = count_up(axis, n.rank());
  Value* const mean = n.reduce("Mean", wide, axes, true);
  outputs.insert(outputs.end(), {mean, inverse_root(n, mean_square(n, n.add("Sub", {wide, mean}), axes))});
  return outputs;
}

Values rms_norm(SourceNode& n) {
  Value* const wide = n.cast(n.input(), dtype_from(n.integer("stash_type", 1)));
  Value* const y =
      n.add("Mul", {wide, inverse_root(n, mean_square(n, wide, count_up(n.axis(-1), n.rank())))});
  return {n.add("Mul", {n.cast(y, n.input(1)->type.dtype), n.input(1)})};
}

// The mean square of the neighbouring channels is an average pooling over the channel axis.
Values local_response_norm(SourceNode& n) {
  Value* const x = n.input();
  const Ints sizes = n.sizes();
  const int64_t size = n.integer("size");
  require(n.rank() >= 2, "it needs a channel axis");
  Value* const squares =
      n.reshape(n.add("Square", {x}), {1, sizes[0], sizes[1], element_count(std::span(sizes).subspan(2))});
  Value* const mean = n.add(
      "AvgPoolV2", {squares},
      {{"ksize", Ints{1, 1, size, 1}}, {"pads", Ints{(size - 1) / 2, size / 2, 0, 0}}, {"exclusive", false}});
  Value* const base = n.add("FusedMulAdd", {n.reshape(mean, sizes), n.scalar_like(n.real("alpha", 1e-4F), x),
                                            n.scalar_like(n.real("bias", 1), x)});
  return {n.add("RealDiv", {x, n.add("Pow", {base, n.scalar_like(n.real("beta", 0.75F), x)})})};
}

constexpr Importer importers[] = {
    {"BatchNormalization", batch_norm}, {"Gemm", gemm},
    {"GroupNormalization", group_norm}, {"InstanceNormalization", instance_norm},
    {"LRN", local_response_norm},       {"LayerNormalization", layer_norm},
    {"LogSoftmax", log_softmax},        {"MatMul", matmul},
    {"RMSNormalization", rms_norm},     {"Softmax", softmax},
};

}  // namespace

std::span<const Importer> network_importers() { return importers; }

}  // namespace omforge::onnx
