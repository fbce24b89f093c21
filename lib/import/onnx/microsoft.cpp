// The com.microsoft operators that ONNX Runtime's optimiser and quantiser leave in a model.
#include "import/onnx/microsoft.h"

#include "import/onnx/quantized.h"

namespace omforge::onnx {
namespace {

template <OpName op>
Values as_standard(SourceNode& n) {
  return n.import_as(op.text, {n.input(0), n.optional_input(1), n.optional_input(2)});
}

// Fused activations and normalisations.

Values bias_gelu(SourceNode& n) {
  return {standard(n, "Gelu", {plus_optional(n.in(0), n.optional_input(1))},
                   {{.name = "approximate", .s = n.op_type() == "FastGelu" ? "tanh" : "none"}})};
}

Values quick_gelu(SourceNode& n) {
  return {standard(n, "Swish", {n.input()}, {{.name = "alpha", .f = n.real("alpha", 1.702F)}})};
}

// The activation that an attribute names, with attributes of its own.
Term activated(SourceNode& n, Term x, float alpha, float beta) {
  const std::string name = n.text("activation", "");
  if (name.empty()) return x;
  if (name == "Clip")
    return standard(n, name, {x}, {{.name = "min", .f = alpha}, {.name = "max", .f = beta}});
  constexpr Bytes known[] = {"Elu",      "HardSigmoid", "LeakyRelu", "Relu",           "Sigmoid",
                             "Softplus", "Softsign",    "Tanh",      "ThresholdedRelu"};
  support(std::ranges::count(known, name) == 1, "the fused activation {} is not supported", name);
  return standard(n, name, {x}, {{.name = "alpha", .f = alpha}, {.name = "beta", .f = beta}});
}

Values fused_conv(SourceNode& n) {
  Floats numbers =
      n.attribute("activation_params") != nullptr ? n.attribute("activation_params")->floats : Floats{};
  numbers.resize(2);
  return {activated(n, plus_optional(n.term(as_standard<"Conv">(n)[0]), n.optional_input(3)), numbers[0],
                    numbers[1])};
}

Values fused_gemm(SourceNode& n) {
  return {activated(n, n.term(as_standard<"Gemm">(n)[0]), n.real("activation_alpha", 0),
                    n.real("activation_beta", 0))};
}

Values fused_matmul(SourceNode& n) {
  const auto factor = [&](size_t slot, Bytes rows_first, Bytes transposed) {
    Ints order = count_up(0, n.rank(slot));
    if (n.flag(rows_first) && order.size() > 2)
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    const Term x = n.in(slot).transpose(order);
    return n.flag(transposed) ? x.transposed() : x;
  };
  const Term left = factor(0, "transBatchA", "transA");
  const Term y = n.matmul(left, factor(1, "transBatchB", "transB"));
  return {n.real("alpha", 1) == 1 ? y : y * n.real("alpha", 1)};
}

Term layer_norm(SourceNode& n, Bytes op_type, Values inputs) {
  return standard(n, op_type, std::move(inputs), {{.name = "epsilon", .f = n.real("epsilon", 1e-12F)}});
}

Values skip_layer_norm(SourceNode& n) {
  const Term sum = plus_optional(n.in(0) + n.input(1), n.optional_input(4));
  return {layer_norm(n, "LayerNormalization", {sum, n.input(2), n.optional_input(3)}), nullptr, nullptr, sum};
}

Values skip_rms_norm(SourceNode& n) {
  const Term sum = plus_optional(n.in(0) + n.input(1), n.optional_input(3));
  return {layer_norm(n, "RMSNormalization", {sum, n.input(2)}), nullptr, nullptr, sum};
}

Values embed_layer_norm(SourceNode& n) {
  enum Input : size_t {
    words,
    segments,
    word_table,
    position_table,
    segment_table,
    gamma,
    beta,
    mask,
    positions
  };
  n.need_rank(words, 2);
  const auto rows = [&](size_t table, Value* indices) {
    return n.term(n.gather(n.input(table), indices, 0));
  };
  Value* const places =
      n.optional_input(positions) != nullptr ? n.input(positions) : n.positions(n.sizes()[1]);
  Term sum = rows(word_table, n.input(words)) + rows(position_table, places);
  if (n.optional_input(segments) != nullptr) sum = sum + rows(segment_table, n.input(segments));
  Value* const lengths = n.optional_input(mask) != nullptr
                             ? n.reduce("Sum", n.input(mask), {1}, false)
                             : n.expand(n.scalar(0, DType::i32), {n.sizes()[0]});
  return {layer_norm(n, "LayerNormalization", {sum, n.input(gamma), n.input(beta)}), lengths, sum};
}

// Quantised operators. A tensor is followed by its scale and its zero point.

Term real_input(SourceNode& n, size_t slot) {
  n.input(slot + 1);
  Value* const scale = parameter(n, slot + 1);
  return dequantized(n.in(slot), scale, parameter(n, slot + 2));
}

Values quantized_output(SourceNode& n, Term y, size_t scale, DType dtype) {
  n.input(scale);
  Value* const step = parameter(n, scale);
  return {quantized(y, step, parameter(n, scale + 1), dtype)};
}

template <OpName op>
Values quantized_unary(SourceNode& n) {
  support(!n.flag("channels_last"), "channels_last is not supported");
  return quantized_output(n, standard(n, op.text, {real_input(n, 0)}), 3, n.dtype());
}

template <OpName op>
Values quantized_binary(SourceNode& n) {
  return quantized_output(n, standard(n, op.text, {real_input(n, 0), real_input(n, 3)}), 6, n.dtype());
}

Values quantized_softmax(SourceNode& n) {
  support((n.integer("opset") < 13) == (n.opset() < 13),
          "it follows another opset's Softmax than the model does");
  const Term y = standard(n, "Softmax", {real_input(n, 0)}, {{.name = "axis", .i = n.integer("axis", -1)}});
  return quantized_output(n, y, 3, n.dtype());
}

Values quantized_concat(SourceNode& n) {
  Values parts;
  for (size_t slot = 2; n.optional_input(slot) != nullptr; slot += 3) parts.push_back(real_input(n, slot));
  return quantized_output(n, standard(n, "Concat", parts), 0, n.dtype(2));
}

Values quantized_where(SourceNode& n) {
  const Term chosen = real_input(n, 1);
  return quantized_output(n, chosen.where(n.input(0), real_input(n, 4)), 7, n.dtype(1));
}

// The three tables, gamma and beta have their scales from input 8 on, and their zero points from 13 on.
Values quantized_embed_layer_norm(SourceNode& n) {
  Values inputs{n.input(0), n.optional_input(1)};
  for (size_t slot = 2; slot < 7; ++slot) {
    inputs.push_back(n.optional_input(slot));
    if (inputs.back() == nullptr) continue;
    Value* const scale = n.in(slot + 6).reshape({});
    inputs.back() = dequantized(n.in(slot), scale, parameter(n, slot + 11));
  }
  inputs.push_back(n.optional_input(7));
  SourceNode real = n.with_inputs(inputs);
  return embed_layer_norm(real);
}

Values quantized_gemm(SourceNode& n) {
  const auto oriented = [&](size_t slot, Bytes flag) {
    return n.flag(flag) ? n.in(slot).transposed() : n.in(slot);
  };
  const Quantized left{oriented(0, "transA"), parameter(n, 2)};
  const Quantized right{oriented(3, "transB"), parameter(n, 5)};
  Value* const addend = n.optional_input(6);
  const bool is_bias = addend != nullptr && addend->type.rank() <= 1;
  const Term sums = integer_product(n, "MatMul", left, right, is_bias ? addend : nullptr);
  const Term y =
      rescaled(is_bias ? sums : plus_optional(sums, addend), n.in(1) * n.input(4) * n.real("alpha", 1));
  return n.optional_input(7) != nullptr ? quantized_output(n, y, 7, n.dtype(8)) : Values{y};
}

Values matmul_integer_to_float(SourceNode& n) {
  const Term sums =
      standard(n, "MatMulInteger", {n.input(0), n.input(1), n.optional_input(4), n.optional_input(5)});
  return {plus_optional(rescaled(sums, n.in(2) * n.input(3)).cast(n.dtype(2)), n.optional_input(6))};
}

Values dynamic_quantize_matmul(SourceNode& n) {
  const Values a = n.import_as("DynamicQuantizeLinear", {n.input()});
  SourceNode rest =
      n.with_inputs({a[0], n.input(1), a[1], n.input(2), a[2], n.optional_input(3), n.optional_input(4)});
  return matmul_integer_to_float(rest);
}

// The weights are dequantised. The inputs and the state are not rounded to 8 bits at each step, as they are
// in ONNX Runtime, so the result is nearer to that of the network before it was quantised.
Values dynamic_quantize_lstm(SourceNode& n) {
  const auto weights = [&](size_t slot, size_t scale) {
    n.need_rank(slot, 3);
    const auto per_row = [&](size_t at) {
      return n.in(at).reshape({n.sizes(slot)[0], n.rank(at) == 2 ? n.sizes(at)[1] : 1, 1});
    };
    const Term factor = per_row(scale);
    const Term zero = per_row(scale + 1);
    return dequantized(n.in(slot).transposed(), factor, zero);
  };
  Values inputs{n.input(), weights(1, 8), weights(2, 10)};
  for (size_t slot = 3; slot < 8; ++slot) inputs.push_back(n.optional_input(slot));
  return n.import_as("LSTM", inputs);
}

constexpr Importer importers[] = {
    microsoft("BiasGelu", bias_gelu),
    microsoft("DequantizeLinear", as_standard<"DequantizeLinear">),
    microsoft("DynamicQuantizeLSTM", dynamic_quantize_lstm),
    microsoft("DynamicQuantizeMatMul", dynamic_quantize_matmul),
    microsoft("EmbedLayerNormalization", embed_layer_norm),
    microsoft("FastGelu", bias_gelu),
    microsoft("FusedConv", fused_conv),
    microsoft("FusedGemm", fused_gemm),
    microsoft("FusedMatMul", fused_matmul),
    microsoft("Gelu", bias_gelu),
    microsoft("GridSample", as_standard<"GridSample">),
    microsoft("MatMulIntegerToFloat", matmul_integer_to_float),
    microsoft("QEmbedLayerNormalization", quantized_embed_layer_norm),
    microsoft("QGemm", quantized_gemm),
    microsoft("QLinearAdd", quantized_binary<"Add">),
    microsoft("QLinearAveragePool", quantized_unary<"AveragePool">),
    microsoft("QLinearConcat", quantized_concat),
    microsoft("QLinearGlobalAveragePool", quantized_unary<"GlobalAveragePool">),
    microsoft("QLinearLeakyRelu", quantized_unary<"LeakyRelu">),
    microsoft("QLinearMul", quantized_binary<"Mul">),
    microsoft("QLinearSigmoid", quantized_unary<"Sigmoid">),
    microsoft("QLinearSoftmax", quantized_softmax),
    microsoft("QLinearWhere", quantized_where),
    microsoft("QuantizeLinear", as_standard<"QuantizeLinear">),
    microsoft("QuickGelu", quick_gelu),
    microsoft("SkipLayerNormalization", skip_layer_norm),
    microsoft("SkipSimplifiedLayerNormalization", skip_rms_norm),
    microsoft("Trilu", as_standard<"Trilu">),
    {"SimplifiedLayerNormalization", as_standard<"RMSNormalization">},  // written in the default domain
};

}  // namespace

std::span<const Importer> microsoft_importers() { return importers; }

}  // namespace omforge::onnx
