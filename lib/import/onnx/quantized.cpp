// Quantised tensors. Their operators are spelt out in float32 and int32, with ONNX's exact meaning.
#include "import/onnx/quantized.h"

namespace omforge::onnx {

Term centred(Term x, Value* zero) {
  x = x.cast(DType::f32);
  return zero == nullptr || is_filled_with(zero, 0) ? x : x - x.with(zero).cast(DType::f32);
}

Term dequantized(Term x, Value* scale, Value* zero) {
  return centred(x, zero) * x.with(scale).cast(DType::f32);
}

Term quantized(Term steps, Value* zero, DType dtype) {
  require(is_integer(dtype) && size_of(dtype) <= 2, "cannot quantise to {}", name_of(dtype));
  const int64_t levels = int64_t{1} << (8 * size_of(dtype));
  const int64_t lowest = info(dtype).kind == 'u' ? 0 : -levels / 2;
  Term level = steps.then("Round").cast(DType::f32);
  if (zero != nullptr && !is_filled_with(zero, 0)) level = level + steps.with(zero).cast(DType::f32);
  return level.then("ClipByValue", lowest, lowest + levels - 1).cast(dtype);
}

Value* parameter(SourceNode& n, size_t slot, int64_t later_axes) {
  Value* const input = n.optional_input(slot);
  if (input == nullptr) return nullptr;
  if (input->type.size() == 1) return n.reshape(input, {});
  Ints sizes = input->type.sizes();
  if (sizes.size() == 1) sizes.resize(later_axes + 1, 1);
  return n.reshape(input, sizes);
}

// Float32 sums whole numbers exactly up to 2^24. Where a sum could pass that, x is cut into digits of fewer
// bits, whose results are put together in int32.
Term integer_product(SourceNode& n, Bytes op_type, Term x, Term weights) {
  const Ints sizes = weights->type.sizes();
  const int64_t depth = op_type == "Conv" && !sizes.empty() ? around_axis(sizes, 0).inner : x.size(-1);
  int bits = 8;
  while (bits > 0 && depth > (1 << (24 - bits)) / 255) --bits;
  support(bits > 0, "a sum of {} integer products is too long", depth);

  std::optional<Term> total;
  for (int shift = 0; shift < 8; shift += bits) {
    Term digit = x;
    if (shift + bits < 8) {
      x = (x / (1 << bits)).then("Floor");
      digit = digit - x * (1 << bits);
    }
    const Term part = n.term(n.import_as(op_type, {digit, weights})[0]).cast(DType::i32);
    total = total ? *total + part * (1 << shift) : part;
  }
  return *total;
}

namespace {

// The scale or zero point of QuantizeLinear or DequantizeLinear: one in all, or one for each slice or block.
Value* spread(SourceNode& n, size_t slot) {
  Value* const input = n.optional_input(slot);
  if (input == nullptr || input->type.size() == 1) return parameter(n, slot);
  const int64_t axis = n.axis(1);
  const int64_t block = n.integer("block_size", 0);
  const int64_t length = n.sizes()[axis];
  Ints needed = block > 0 ? n.sizes() : Ints{length};
  if (block > 0) needed[axis] = (length - 1) / block + 1;
  require(n.sizes(slot) == needed, "input {} has the shape {}, not {}", slot, to_string(n.sizes(slot)),
          to_string(needed));
  return block > 0 ? n.gather(input, n.positions(length) / block, axis)
                   : parameter(n, slot, n.rank() - 1 - axis);
}

DType dtype_attribute(const SourceNode& n, Bytes name, DType otherwise) {
  return n.integer(name, 0) != 0 ? dtype_from(n.integer(name)) : otherwise;
}

Values quantize(SourceNode& n) {
  const DType precision = dtype_attribute(n, "precision", is_float(n.dtype(1)) ? n.dtype(1) : DType::f32);
  const Term steps = n.in(0).cast(precision) / n.cast(spread(n, 1), precision);
  Value* const zero = spread(n, 2);
  return {
      quantized(steps, zero, zero != nullptr ? n.dtype(2) : dtype_attribute(n, "output_dtype", DType::u8))};
}

Values dequantize(SourceNode& n) {
  const DType dtype = dtype_attribute(n, "output_dtype", n.dtype(1));
  Value* const scale = spread(n, 1);
  return {dequantized(n.in(0), scale, spread(n, 2)).cast(dtype)};
}

Values dynamic_quantize(SourceNode& n) {
  const Term x = n.in(0);
  const Ints axes = count_up(0, n.rank());
  const Term least = x.reduce("Min", axes, false).then("Minimum", 0);
  const Term span = x.reduce("Max", axes, false).then("Maximum", 0) - least;
  const Term step = span / 255;
  const Term scale = step.where(span.then("NotEqual", 0), 1);
  const Term zero = quantized(-least / scale, nullptr, DType::u8);
  return {quantized(x / scale, zero, DType::u8), scale, zero};
}

// The slots of the two factors and their zero points differ between the operators.
struct Factors {
  size_t x, x_zero, weights, weights_zero;
};

Term sums(SourceNode& n, Bytes op_type, Factors slots) {
  const bool convolves = op_type == "Conv";
  for (const size_t slot : {slots.x, slots.weights})
    require(size_of(n.dtype(slot)) == 1 && n.rank(slot) > 0, "the factors must be tensors of 8-bit integers");
  const Term x = centred(n.in(slots.x), parameter(n, slots.x_zero, 1));
  const Term weights = centred(n.in(slots.weights),
                               parameter(n, slots.weights_zero, convolves ? n.rank(slots.weights) - 1 : 0));
  return integer_product(n, op_type, x, weights);
}

template <OpName op>
Values integer(SourceNode& n) {
  return {sums(n, op.text, {.x = 0, .x_zero = 2, .weights = 1, .weights_zero = 3})};
}

template <OpName op>
Values requantized(SourceNode& n) {
  Term total = sums(n, op.text, {.x = 0, .x_zero = 2, .weights = 3, .weights_zero = 5});
  const int64_t after_channel = Bytes(op.text) == "Conv" ? n.rank() - 2 : 0;
  if (Value* bias = parameter(n, 8, after_channel)) total = total + bias;
  const auto scale = [&](size_t slot, int64_t later_axes) {
    n.input(slot);
    return n.term(parameter(n, slot, later_axes)).cast(DType::f32);
  };
  const Term factor = scale(1, 1) * scale(4, after_channel) / scale(6, 1);
  const Term steps = total.cast(DType::f32) * factor;
  return {quantized(steps, parameter(n, 7, 1), n.dtype(7))};
}

constexpr Importer importers[] = {
    {"ConvInteger", integer<"Conv">},
    {"DequantizeLinear", dequantize},
    {"DynamicQuantizeLinear", dynamic_quantize},
    {"MatMulInteger", integer<"MatMul">},
    {"QLinearConv", requantized<"Conv">},
    {"QLinearMatMul", requantized<"MatMul">},
    {"QuantizeLinear", quantize},
};

}  // namespace

std::span<const Importer> quantized_importers() { return importers; }

}  // namespace omforge::onnx
