// Activations, arithmetic, comparisons and logic.
#include "ops/lowering.h"
#include "ops/shapes.h"
#include "support/error.h"

namespace omforge {
namespace {

using enum Function;

bool gives_truth(Function function) {
  return (function >= equal && function <= logical_or) || function == logical_not || function == is_nan ||
         function == is_inf;
}

Types infer(const Node& node) {
  const Function function = def_of(node).function;
  const DType dtype = common_dtype(node, function == Function::select ? 1 : 0);
  const bool bitwise = function == invert || (function >= bit_and && function <= shift_right);
  require(bitwise ? is_integer(dtype) : is_float(dtype) || !needs_floats(function), "{} does not take {}",
          node.op->name, name_of(dtype));
  Dims dims = node.input_type(0).dims;
  for (size_t slot = 1; slot < node.inputs().size(); ++slot)
    dims = broadcast(dims, node.input_type(slot).dims);
  return {{gives_truth(function) ? DType::boolean : dtype, std::move(dims)}};
}

// `shapes` are the inputs' as they are broadcast.
void emit(const Node& node, const std::vector<Ints>& shapes, Lowering& out) {
  Elementwise kernel{.function = def_of(node).function, .arrays = static_cast<uint8_t>(shapes.size() + 1)};
  float* constant = kernel.constant;
  for (const AttrValue& attr : node.attrs) {
    if (const auto* value = std::get_if<float>(&attr)) *constant++ = *value;
    if (const auto* choice = std::get_if<bool>(&attr)) *constant++ = *choice ? 1 : 0;
  }
  const Ints sizes = node.output()->type.stored_sizes();
  std::vector<Ints> strides{contiguous_strides(sizes)};
  kernel.dtype[0] = node.output()->type.dtype;
  for (size_t slot = 0; slot < shapes.size(); ++slot) {
    kernel.dtype[slot + 1] = node.input_type(slot).dtype;
    strides.push_back(broadcast_strides(shapes[slot], sizes.size()));
  }
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    Loop<Elementwise::max_arrays> loop{sizes[axis]};
    for (size_t array = 0; array < strides.size(); ++array) loop.stride[array] = strides[array][axis];
    kernel.nest.add(loop);
  }
  out.emit(kernel, node);
}

void lower(const Node& node, Lowering& out) {
  std::vector<Ints> shapes;
  for (const Value* input : node.inputs()) shapes.push_back(input->type.stored_sizes());
  emit(node, shapes, out);
}

// Blocks of the inputs must line up, so the axes that are cut into blocks cannot be broadcast.
bool works_in(const Node& node, const Layout& layout) {
  const Type& y = node.output()->type;
  const auto lines_up = [&](const Value* input) {
    const Type& x = input->type;
    if (!is_float(x.dtype)) return false;
    if (input->constant() != nullptr && x.size() == 1) return true;
    if (input->constant() == nullptr && x.rank() != y.rank()) return false;
    const auto same = [&](int64_t axis) {
      const int64_t own = axis - (y.rank() - x.rank());
      return (own < 0 ? Dim(1) : x.dims[own]) == y.dims[axis];
    };
    return layout.format == Format::fractal_nz ? same(y.rank() - 1) && same(y.rank() - 2)
                                               : same(channel_axis(layout));
  };
  return is_float(y.dtype) && std::ranges::all_of(node.inputs(), lines_up);
}

Types infer_batch_norm(const Node& node) {
  const Type& x = node.input_type(0);
  support(node.inputs().size() == 5 && !node.attr<bool>("is_training"), "BatchNorm needs fixed statistics");
  require(x.rank() >= 2 && is_float(common_dtype(node)), "BatchNorm needs floats with a channel axis");
  for (size_t slot = 1; slot < 5; ++slot) {
    const Type& vector = node.input_type(slot);
    require(vector.rank() == 1 && may_equal(vector.dims[0], x.dims[1]),
            "{} needs a value for each of {} channels", node.op->inputs[slot].name, x.dims[1].str());
  }
  return {{x.dtype, x.dims}};
}

void lower_batch_norm(const Node& node, Lowering& out) {
  const Ints x = node.input_type(0).sizes();
  Ints channel(x.size(), 1);
  channel[1] = x[1];
  emit(node, {x, channel, channel, channel, channel}, out);
}

bool outside_channels(const Node&, size_t slot, int64_t axis) { return slot == 0 && axis != 1; }

// The function's constants are the signature's float and bool attributes, in order.
constexpr OpDef op(std::string_view signature, Function function) {
  return {signature, Kind::elementwise, infer, lower, works_in, nullptr, nullptr, function};
}

constexpr OpDef ops[] = {
    op("Relu(x) -> (y)", relu),
    op("Relu6(x) -> (y)", relu6),
    op("LeakyRelu(x) -> (y) negative_slope=0.0", leaky_relu),
    op("PRelu(x, weight) -> (y)", prelu),
    op("Elu(x) -> (y) alpha=1.0 scale=1.0 input_scale=1.0", elu),
    op("Sigmoid(x) -> (y)", sigmoid),
    op("Tanh(x) -> (y)", Function::tanh),
    op("HardSigmoid(input_x) -> (output_y) alpha=0.16666666 beta=0.5", hard_sigmoid),
    op("HardSwish(x) -> (y)", hard_swish),
    op("Mish(x) -> (y)", mish),
    op("Swish(x) -> (y) scale=1.0", swish),
    op("Gelu(x) -> (y) by_erf=false", gelu),  // the attribute is ours: the vendor's is the Tanh form
    op("Softplus(x) -> (y)", softplus),
    op("Softsign(x) -> (y)", softsign),
    op("ClipByValue(x, clip_value_min, clip_value_max) -> (y)", clip),

    op("Abs(x) -> (y)", Function::abs),
    op("Neg(x) -> (y)", negate),
    op("Sign(x) -> (y)", sign),
    op("Ceil(x) -> (y)", Function::ceil),
    op("Floor(x) -> (y)", Function::floor),
    op("Round(x) -> (y) decimals=0", Function::round),
    op("Reciprocal(x) -> (y)", reciprocal),
    op("Sqrt(x) -> (y)", Function::sqrt),
    op("Rsqrt(x) -> (y)", rsqrt),
    op("Square(x) -> (y)", square),
    op("Exp(x) -> (y) base=-1.0 scale=1.0 shift=0.0", Function::exp),
    op("Log(x) -> (y) base=-1.0 scale=1.0 shift=0.0", Function::log),
    op("Expm1(x) -> (y)", Function::expm1),
    op("Log1p(x) -> (y)", Function::log1p),
    op("Erf(x) -> (y)", Function::erf),
    op("Sin(x) -> (y)", Function::sin),
    op("Cos(x) -> (y)", Function::cos),
    op("Tan(x) -> (y)", Function::tan),
    op("Asin(x) -> (y)", Function::asin),
    op("Acos(x) -> (y)", Function::acos),
    op("Atan(x) -> (y)", Function::atan),
    op("Sinh(x) -> (y)", Function::sinh),
    op("Cosh(x) -> (y)", Function::cosh),
    op("Asinh(x) -> (y)", Function::asinh),
    op("Acosh(x) -> (y)", Function::acosh),
    op("Atanh(x) -> (y)", Function::atanh),
    op("IsNan(x) -> (y)", is_nan),
    op("IsInf(x) -> (y)", is_inf),
    op("LogicalNot(x) -> (y)", logical_not),
    op("Invert(x) -> (y)", invert),

    op("Add(x1, x2) -> (y)", add),
    op("Sub(x1, x2) -> (y)", subtract),
    op("Mul(x1, x2) -> (y)", multiply),
    op("RealDiv(x1, x2) -> (y)", divide),
    op("Mod(x1, x2) -> (y)", modulo),
    op("FloorMod(x1, x2) -> (y)", floor_modulo),
    op("Pow(x1, x2) -> (y)", power),
    op("Maximum(x1, x2) -> (y)", maximum),
    op("Minimum(x1, x2) -> (y)", minimum),
    op("Equal(x1, x2) -> (y)", equal),
    op("NotEqual(x1, x2) -> (y)", not_equal),
    op("Less(x1, x2) -> (y)", less),
    op("LessEqual(x1, x2) -> (y)", less_equal),
    op("Greater(x1, x2) -> (y)", greater),
    op("GreaterEqual(x1, x2) -> (y)", greater_equal),
    op("LogicalAnd(x1, x2) -> (y)", logical_and),
    op("LogicalOr(x1, x2) -> (y)", logical_or),
    op("BitwiseAnd(x1, x2) -> (y)", Function::bit_and),
    op("BitwiseOr(x1, x2) -> (y)", Function::bit_or),
    op("BitwiseXor(x1, x2) -> (y)", Function::bit_xor),
    op("LeftShift(x, y) -> (z)", shift_left),
    op("RightShift(x, y) -> (z)", shift_right),
    op("FusedMulAdd(x1, x2, x3) -> (y)", multiply_add),
    op("SelectV2(condition, then, else) -> (result)", Function::select),

    {"BatchNorm(x, scale, offset, mean?, variance?) -> (y, batch_mean, batch_variance, reserve_space_1, "
     "reserve_space_2, reserve_space_3) epsilon=0.0001 data_format='NCHW' is_training=false "
     "exponential_avg_factor=1.0",
     Kind::elementwise, infer_batch_norm, lower_batch_norm, nullptr, nullptr, outside_channels, batch_norm},
};

}  // namespace

std::span<const OpDef> elementwise_ops() { return ops; }

}  // namespace omforge
