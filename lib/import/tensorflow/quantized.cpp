// The rounding that quantisation-aware training leaves in a graph, and weights that are stored as bytes.
#include "import/tensorflow/node.h"

namespace omforge::tensorflow {
namespace {

Term rounded(const Term& x) { return (x + 0.5).then("Floor"); }

// The range is first nudged so that zero is one of the levels.
Values fake_quant(SourceNode& n) {
  const bool by_attributes = n.is("FakeQuantWithMinMaxArgs");
  const Term low = by_attributes ? n.term(n.scalar(n.real("min", -6), DType::f32)) : n.in(1);
  const Term high = by_attributes ? n.term(n.scalar(n.real("max", 6), DType::f32)) : n.in(2);
  const int64_t bits = n.integer("num_bits", 8);
  require(bits >= 2 && bits <= 16, "it cannot have {} bits", bits);
  const int first = n.flag("narrow_range") ? 1 : 0;
  const int last = (1 << bits) - 1;
  const Term is_set = high.then("NotEqual", low);
  const Term step = ((high - low) / (last - first)).where(is_set, 1);
  const Term zero = rounded((-(low / step) + first).then("ClipByValue", first, last));
  const Term least = ((-zero + first) * step).where(is_set, 0);
  const Term most = ((-zero + last) * step).where(is_set, 0);
  const Term levels = rounded((n.in(0).then("ClipByValue", least, most) - least) * step.then("Reciprocal"));
  return {levels * step + least};
}

// A list with an entry for each place along the node's `axis`, if it has one, is given these dims.
Dims along_axis(const SourceNode& n) {
  const int64_t axis = n.integer("axis", -1);
  if (axis < 0) return {};
  Dims dims(n.rank() - axis_in(axis, n.rank()), 1);
  dims[0] = n.shape()[axis];
  return dims;
}

// The levels lie evenly around zero, as close together as the range allows.
Values quantize_and_dequantize(SourceNode& n) {
  const int64_t bits = n.inputs().size() > 3 ? n.fixed_integer(3) : n.integer("num_bits", 8);
  require(bits >= 2 && bits <= 24, "it cannot have {} bits", bits);
  const bool is_signed = n.flag("signed_input", true);
  const int first = is_signed ? -(1 << (bits - 1)) + (n.flag("narrow_range") ? 1 : 0) : 0;
  const int last = (1 << (is_signed ? bits - 1 : bits)) - 1;
  const Dims dims = along_axis(n);
  const auto limit = [&](size_t slot, Bytes kind) {
    if (n.flag("range_given", n.is("QuantizeAndDequantizeV3"))) return n.in(slot).reshape(dims);
    Ints axes = count_up(0, n.rank());
    std::erase(axes, n.integer("axis", -1));
    return n.in(0).reduce(kind, axes);
  };
  Term step = limit(2, "Max") / last;
  if (is_signed) step = step.then("Maximum", limit(1, "Min") / first);
  const Term steps = n.in(0) / step.where(step.then("Greater", 0), 1);
  const Term levels = n.text("round_mode") == "HALF_UP" ? rounded(steps) : steps.then("Round");
  return {levels.then("ClipByValue", first, last) * step.then("Maximum", 0)};
}

Values dequantize(SourceNode& n) {
  require(is_integer(n.dtype()), "it needs integers");
  const Dims dims = along_axis(n);
  const Term x = n.in(0).cast(DType::f32);
  const Term low = n.in(1).reshape(dims);
  const Term high = n.in(2).reshape(dims);
  const auto levels = static_cast<double>(int64_t{1} << 8 * std::min<int64_t>(size_of(n.dtype()), 4));
  const double first = info(n.dtype()).kind == 'i' ? -levels / 2 : 0;
  const double last = first + levels - 1;
  const Bytes mode = n.text("mode", "MIN_COMBINED");
  const DType dtype = n.type("dtype", DType::f32);
  if (mode == "SCALED") {
    const Term step = high / last;
    return {(x * (first == 0 ? step : step.then("Maximum", low / (first + (n.flag("narrow_range") ? 1 : 0)))))
                .cast(dtype)};
  }
  const Term step = (high - low) / (levels - 1);
  const Term steps = (low / step).where(step.then("NotEqual", 0), 0);
  const Term nudged =
      (rounded(steps.then("Abs")) * steps.then("Sign") * step).where(step.then("NotEqual", 0), low);
  return {((x - first) * step + (mode == "MIN_FIRST" ? nudged : low)).cast(dtype)};
}

constexpr Importer importers[] = {
    {"Dequantize", dequantize},
    {"FakeQuantWithMinMaxArgs", fake_quant},
    {"FakeQuantWithMinMaxVars", fake_quant},
    {"FakeQuantWithMinMaxVarsPerChannel", fake_quant},
    {"QuantizeAndDequantizeV2", quantize_and_dequantize},
    {"QuantizeAndDequantizeV3", quantize_and_dequantize},
    {"QuantizeAndDequantizeV4", quantize_and_dequantize},
};

}  // namespace

std::span<const Importer> quantized_importers() { return importers; }

}  // namespace omforge::tensorflow
