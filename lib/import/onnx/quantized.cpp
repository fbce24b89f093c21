// Quantising and dequantising. Alone, QuantizeLinear keeps ONNX's exact meaning. With a DequantizeLinear it
// becomes the chip's pair, which passes/integer_layers.cpp looks for. It may round a tie the other way.
#include "import/onnx/quantized.h"

#include <cmath>

#include "import/onnx/scope.h"
#include "ops/quantize.h"

namespace omforge::onnx {
namespace {

bool is_8_bit(DType dtype) { return dtype == DType::i8 || dtype == DType::u8; }
bool is_fixed(const Value* value) { return value == nullptr || value->constant() != nullptr; }
bool is_one_number(const Value* value) {
  return is_fixed(value) && (value == nullptr || value->type.size() == 1);
}
float number(const Value* value) {
  return value != nullptr ? static_cast<float>(value->constant()->at(0)) : 0;
}

// The one axis of a tensor along which a parameter varies, or any if it is a single number.
std::optional<int64_t> sole_axis(const Value* list, int64_t rank) {
  const Dims& dims = list->type.dims;
  const auto is_long = [](const Dim& dim) { return dim != 1; };
  if (!list->type.fixed() || std::ssize(dims) > rank || std::ranges::count_if(dims, is_long) > 1)
    return std::nullopt;
  return list->type.size() == 1 ? 0 : rank - (dims.end() - std::ranges::find_if(dims, is_long));
}

Term quantize_node(Term x, Value* scale, Value* zero, DType dtype, int64_t axis) {
  const auto list = [&](Value* values) -> Value* {
    return values != nullptr ? x.with(values).reshape({values->type.size()}) : values;
  };
  Value* const scales = list(scale);
  return x.with(x.builder().add("Quantize", {x, scales, list(zero)},
                                {{"dtype", quantized_type_name(dtype)}, {"axis", axis}}));
}

Term signed_codes_of_pair(Term codes) {
  const Node& maker = *codes->producer;
  if (!maker.is("Quantize") || !is_one_number(maker.input(1)) || !is_one_number(maker.input(2)))
    return as_int8(codes);
  const float scale = 1 / number(maker.input(1));
  if (!std::isnormal(scale)) return as_int8(codes);
  const float offset = number(zero_as_int8(codes, maker.input(2)));
  return codes.with(
      codes.builder().add("AscendQuant", {maker.input(0)}, {{"scale", scale}, {"offset", offset}}));
}

// A constant that nothing folds into, so that a large one stays packed in the file and off the heap.
Term kept_packed(SourceNode& n, size_t slot) {
  constexpr int64_t most_unpacked = 1 << 14;
  Value* const input = n.input(slot);
  if (input->constant() == nullptr || input->type.size() <= most_unpacked) return n.term(input);
  Graph& graph = *n.scope().context().graph;
  Node& copy = add_node(graph, "Identity", n.name(), {input}, {});
  graph.set_outputs(copy, {input->type});
  return n.term(copy.output());
}

}  // namespace

Term as_int8(Term codes) {
  if (codes->type.dtype == DType::i8) return codes;
  Builder& builder = codes.builder();
  if (const Weight* weight = codes->constant())
    return codes.with(builder.constant(weight->dequantized({1}, {128}, {}, DType::i8)));
  const Node& maker = *codes->producer;
  if (maker.is("Quantize") && (maker.input(2) != nullptr || maker.input_type(1).size() == 1)) {
    return quantize_node(codes.with(maker.input(0)), maker.input(1), zero_as_int8(codes, maker.input(2)),
                         DType::i8, maker.attr<int64_t>("axis"));
  }
  return quantized(codes.cast(DType::f32), nullptr, builder.scalar(-128, DType::i8), DType::i8);
}

Term zero_as_int8(Term codes, Value* zero) {
  const DType dtype = codes->type.dtype;
  require(zero == nullptr || zero->type.dtype == dtype, "the zero point of {} is {}", name_of(dtype),
          zero != nullptr ? name_of(zero->type.dtype) : "");
  return as_int8(codes.with(zero != nullptr ? zero : codes.builder().scalar(0, dtype)));
}

Term dequantized(Term x, Value* scale, Value* zero, DType dtype) {
  const bool has_codes = is_8_bit(x->type.dtype) && is_fixed(scale) && is_fixed(zero) &&
                         (zero == nullptr || zero->type.dims == scale->type.dims);
  if (has_codes && x->constant() != nullptr && broadcast(x->type.dims, scale->type.dims) == x->type.dims) {
    const Weight& scales = *scale->constant();
    Floats zeros = zero != nullptr ? zero->constant()->floats() : Floats(scales.size());
    return x.with(x.builder().constant(
        x->constant()->dequantized(scales.floats(), std::move(zeros), scales.dims(), dtype)));
  }
  if (has_codes && scale->type.size() == 1 && (zero == nullptr || zero->type.dtype == x->type.dtype)) {
    const float offset = 0 - number(zero_as_int8(x, zero));
    const Attrs attrs{{"scale", number(scale)}, {"offset", offset}, {"dtype", info(dtype).api}};
    return x.with(x.builder().add("AscendAntiQuant", {signed_codes_of_pair(x)}, attrs));
  }
  x = x.cast(DType::f32);
  if (zero != nullptr && !is_filled_with(zero, 0)) x = x - x.with(zero).cast(DType::f32);
  return (x * x.with(scale).cast(DType::f32)).cast(dtype);
}

Term quantized(Term x, Value* scale, Value* zero, DType dtype) {
  require(is_integer(dtype) && size_of(dtype) <= 2, "cannot quantise to {}", name_of(dtype));
  if (scale == nullptr) scale = x.builder().scalar_like(1, x);
  const std::optional<int64_t> axis = sole_axis(scale, x->type.rank());
  if (axis && is_8_bit(dtype) && x->type.dtype != DType::f64 &&
      (zero == nullptr || zero->type.dims == scale->type.dims))
    return quantize_node(x, scale, zero, dtype, *axis);

  const int64_t levels = int64_t{1} << (8 * size_of(dtype));
  const int64_t lowest = info(dtype).kind == 'u' ? 0 : -levels / 2;
  Term level = (is_filled_with(scale, 1) ? x : x / scale).then("Round").cast(DType::f32);
  if (zero != nullptr && !is_filled_with(zero, 0)) level = level + x.with(zero).cast(DType::f32);
  return level.then("ClipByValue", lowest, lowest + levels - 1).cast(dtype);
}

Term rescaled(Term sums, Value* scale) {
  const int64_t rank = sums->type.rank();
  const std::optional<int64_t> axis = sole_axis(scale, rank);
  if (!axis || !is_fixed(scale)) return sums.cast(DType::f32) * sums.with(scale).cast(DType::f32);
  std::vector<ScaleWord> words;
  for (const float factor : scale->constant()->floats()) words.push_back({factor});
  return sums.then("AscendDequant", sums.builder().constant(scale_words(words, rank, *axis)));
}

Value* parameter(SourceNode& n, size_t slot, int64_t later_axes) {
  Value* const input = n.optional_input(slot);
  if (input == nullptr) return nullptr;
  Dims dims = input->type.dims;
  if (product(dims) == 1) dims.clear();
  if (dims.size() == 1) dims.resize(later_axes + 1, 1);
  return n.reshape(input, dims);
}

namespace {

// Applies a formula to a tensor and its scale and zero point: one in all, or one for each slice or block.
template <class Formula>
Values with_parameters(SourceNode& n, const Formula& formula) {
  const int64_t block = n.integer("block_size", 0);
  if (product(n.input(1)->type.dims) == 1) {
    Value* const scale = parameter(n, 1);
    return {formula(n.in(0), scale, parameter(n, 2))};
  }
  const int64_t axis = n.axis(1);
  const Dims dims = n.input()->type.dims;
  Dims needed = block > 0 ? dims : Dims{dims[axis]};
  if (block > 0) needed[axis] = ceil_div(dims[axis].value(), block);
  // Whole blocks get an axis of their own, along which the parameters broadcast.
  const bool splits = block > 0 && dims[axis].value() % block == 0 && n.rank() < max_rank;
  const auto split = [&](Value* x, int64_t length) {
    Dims parts = needed;
    parts.insert(parts.begin() + axis + 1, length);
    return n.reshape(x, parts);
  };
  const auto spread = [&](size_t slot) -> Value* {
    Value* const input = n.optional_input(slot);
    if (input == nullptr || product(input->type.dims) == 1) return parameter(n, slot);
    require(std::ranges::equal(input->type.dims, needed, may_equal), "input {} has the shape {}, not {}",
            slot, to_string(input->type.dims), to_string(needed));
    if (block <= 0) return parameter(n, slot, n.rank() - 1 - axis);
    return splits ? split(input, 1) : n.gather(input, n.positions(dims[axis].value()) / block, axis);
  };
  const Term x = block > 0 && is_integer(n.dtype()) ? kept_packed(n, 0) : n.in(0);
  Value* const scale = spread(1);
  Value* const zero = spread(2);
  return {n.reshape(formula(splits ? n.term(split(x, block)) : x, scale, zero), dims)};
}

DType dtype_attribute(const SourceNode& n, Bytes name, DType otherwise) {
  return n.integer(name, 0) != 0 ? dtype_from(n.integer(name)) : otherwise;
}

Values quantize(SourceNode& n) {
  const DType precision = dtype_attribute(n, "precision", is_float(n.dtype(1)) ? n.dtype(1) : DType::f32);
  return with_parameters(n, [&](Term x, Value* scale, Value* zero) {
    const DType dtype = zero != nullptr ? n.dtype(2) : dtype_attribute(n, "output_dtype", DType::u8);
    x = x.cast(precision);
    return quantized(x, n.cast(scale, precision), zero, dtype);
  });
}

Values dequantize(SourceNode& n) {
  const DType dtype = dtype_attribute(n, "output_dtype", n.dtype(1));
  require(is_float(dtype), "cannot dequantise to {}", name_of(dtype));
  return with_parameters(
      n, [&](Term x, Value* scale, Value* zero) { return dequantized(x, scale, zero, dtype); });
}

Values dynamic_quantize(SourceNode& n) {
  const Term x = n.in(0);
  const Ints axes = count_up(0, n.rank());
  const Term least = x.reduce("Min", axes, false).then("Minimum", 0);
  const Term span = x.reduce("Max", axes, false).then("Maximum", 0) - least;
  const Term step = span / 255;
  const Term scale = step.where(span.then("NotEqual", 0), 1);
  const Term zero = quantized(-least, scale, nullptr, DType::u8);
  return {quantized(x, scale, zero, DType::u8), scale, zero};
}

// Each byte holds codes of fewer bits, the first in its lowest. They come out along a new last axis.
Term unpacked(SourceNode& n, Term bytes, int64_t bits) {
  Ints sizes = bytes->type.sizes();
  sizes.push_back(1);
  std::vector<uint8_t> shifts;
  for (int64_t shift = 0; shift < 8; shift += bits) shifts.push_back(shift);
  bytes = bytes.reshape(sizes);
  return bits == 8
             ? bytes
             : bytes.then("RightShift", n.constant(Weight::list(shifts))).then("BitwiseAnd", (1 << bits) - 1);
}

// Weights alone are quantised, in blocks along each column. They are unpacked in each run.
Values matmul_n_bits(SourceNode& n) {
  enum Input : size_t { x, weights, scales, zeros, block_numbers, bias };
  const int64_t bits = n.integer("bits", 4), block = n.integer("block_size");
  const int64_t depth = n.integer("K"), columns = n.integer("N");
  support(bits == 2 || bits == 4 || bits == 8, "codes of {} bits are not supported", bits);
  support(n.optional_input(block_numbers) == nullptr, "g_idx is not supported");
  require(block > 0 && depth > 0 && columns > 0 && n.dtype(weights) == DType::u8,
          "the weights are not valid");
  const int64_t blocks = (depth - 1) / block + 1;
  const auto per_block = [&](Term values) {
    return values.reshape({columns, -1}).slice(1, {0, blocks}).reshape({columns, blocks, 1}).cast(n.dtype());
  };
  const Term codes =
      unpacked(n, kept_packed(n, weights), bits).reshape({columns, blocks, block}).cast(n.dtype());
  const Term zero = n.optional_input(zeros) == nullptr ? n.term(n.scalar(1 << (bits - 1), n.dtype()))
                    : n.dtype(zeros) == DType::u8      ? per_block(unpacked(n, kept_packed(n, zeros), bits))
                                                       : per_block(n.in(zeros));
  const Term centred = codes - zero;
  const Term real = (centred * per_block(n.in(scales))).reshape({columns, -1}).slice(1, {0, depth});
  const Term y = n.matmul(n.input(x), real.transposed());
  return {n.optional_input(bias) != nullptr ? y + n.input(bias) : y};
}

Values bit_cast(SourceNode& n) {
  const DType dtype = dtype_from(n.integer("to"));
  return {dtype == n.dtype() ? n.input() : n.add("Bitcast", {n.input()}, {{"type", info(dtype).api}})};
}

constexpr Importer importers[] = {
    {"BitCast", bit_cast},
    {"DequantizeLinear", dequantize},
    {"DynamicQuantizeLinear", dynamic_quantize},
    {"QuantizeLinear", quantize},
    {.op_type = "MatMulNBits", .import = matmul_n_bits, .domain = "com.microsoft"},
};

}  // namespace

std::span<const Importer> quantized_importers() { return importers; }

}  // namespace omforge::onnx
