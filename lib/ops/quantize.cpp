// Operators that change how numbers are coded: quantising, its inverse, and reading bits as another type.
#include "ops/quantize.h"

#include "ops/lowering.h"
#include "ops/shapes.h"

namespace omforge {
namespace {

using Formula = Rescale::Formula;

// As the vendor reads a plain list: along an image's channels, or a matrix's columns.
int64_t usual_axis(int64_t rank) { return rank >= 4 ? 1 : rank - 1; }

void need_input(const Node& node, size_t slot, std::initializer_list<DType> dtypes) {
  const DType dtype = node.input_type(slot).dtype;
  require(std::ranges::count(dtypes, dtype) > 0, "the input {} of {} cannot be {}",
          node.op->inputs[slot].name, node.op->name, name_of(dtype));
}

void need_list(const Node& node, size_t slot) {
  const Type& list = node.input_type(slot);
  if (list.size() == 1) return;
  const int64_t axis = scale_axis(node);
  require(may_equal(node.input_type(0).dims[axis], list.size()), "{} of {} does not fit an input of {}",
          node.op->inputs[slot].name, to_string(list.dims), to_string(node.input_type(0).dims));
}

DType dtype_numbered(const Node& node, std::string_view attr) {
  const std::optional<DType> dtype = find_dtype(&DTypeInfo::api, node.attr<int64_t>(attr));
  support(dtype.has_value(), "the {} {} is not supported", attr, node.attr<int64_t>(attr));
  return *dtype;
}

Types real_result(const Node& node) {
  const DType dtype = dtype_numbered(node, "dtype");
  need_short_floats(node, dtype);
  return {{dtype, node.input_type(0).dims}};
}

Types infer_quantize(const Node& node) {
  const auto dtype =
      option_named<DType>(node, "dtype", {{"torch.qint8", DType::i8}, {"torch.quint8", DType::u8}});
  for (const size_t slot : {0, 1}) need_short_floats(node, node.input_type(slot).dtype);
  need_list(node, 1);
  if (node.input(2) != nullptr) {
    need_input(node, 2, {dtype});
    require(node.input_type(2).size() == node.input_type(1).size(), "each scale needs one zero point");
  }
  return {{dtype, node.input_type(0).dims}};
}

Rescale::Rounding rounding_of(const Node& node) {
  using enum Rescale::Rounding;
  return option_named<Rescale::Rounding>(
      node, "round_mode", {{"Round", nearest_even}, {"Floor", down}, {"Ceil", up}, {"Trunc", towards_zero}});
}

Types infer_quant(const Node& node) {
  need_short_floats(node, node.input_type(0).dtype);
  support(node.attr<int64_t>("dst_type") == info(DType::i8).api, "only quantising to int8 is supported");
  rounding_of(node);
  return {{DType::i8, node.input_type(0).dims}};
}

Types infer_anti_quant(const Node& node) {
  need_input(node, 0, {DType::i8});
  return real_result(node);
}

Types infer_from_sums(const Node& node) {
  need_input(node, 0, {DType::i32});
  need_input(node, 1, {DType::u64});
  need_list(node, 1);
  return node.has_attr("dtype") ? real_result(node) : Types{{DType::i8, node.input_type(0).dims}};
}

// Whether the inner axis continues the outer one, so that both are one.
bool continues(const CopyAxis& outer, const CopyAxis& inner) {
  const auto follows = [&](const Placement& a, const Placement& b) {
    return a.block == 0 && b.block == 0 && a.stride == b.stride * inner.count;
  };
  return follows(outer.dst, inner.dst) && follows(outer.src, inner.src) &&
         outer.scale_stride == inner.scale_stride * inner.count;
}

void set_axes(Rescale& kernel, const Node& node) {
  std::vector<CopyAxis> given = copy_axes(node.output()->type, node.input_type(0));
  if (node.input(1) != nullptr && node.input_type(1).size() != 1) given[scale_axis(node)].scale_stride = 1;
  std::vector<CopyAxis> axes(2);
  for (CopyAxis axis : given) {
    if (axis.count == 1) continue;
    if (axes.size() > 2 && continues(axes.back(), axis)) {
      axis.count *= axes.back().count;
      axes.pop_back();
    }
    axes.push_back(axis);
  }
  const auto is_whole = [](const CopyAxis& axis) { return axis.dst.block == 0 && axis.src.block == 0; };
  require(std::ranges::stable_partition(axes, is_whole).size() <= 2, "its layouts do not go together");
  kernel.rows = axes.end()[-2];
  kernel.columns = axes.back();
  for (const CopyAxis& axis : std::span(axes).first(axes.size() - 2))
    kernel.outer.add({axis.count, {axis.dst.stride, axis.src.stride, axis.scale_stride}});
}

template <Formula formula>
void lower(const Node& node, Lowering& out) {
  const auto flag = [&](std::string_view name) { return node.has_attr(name) && node.attr<bool>(name); };
  Rescale kernel{.formula = formula,
                 .to = node.output()->type.dtype,
                 .from = node.input_type(0).dtype,
                 .rectifies = flag("relu_flag"),
                 .squares = flag("sqrt_mode")};
  if (formula == Formula::quantize) kernel.scales = node.input_type(1).dtype;
  if (formula == Formula::quant) kernel.rounding = rounding_of(node);
  if (node.has_attr("scale")) {
    kernel.scale = node.attr<float>("scale") * (kernel.squares ? node.attr<float>("scale") : 1);
    kernel.offset = node.attr<float>("offset");
  }
  set_axes(kernel, node);
  out.emit(kernel, node);
}

Types infer_bitcast(const Node& node) {
  const Type& x = node.input_type(0);
  const DType dtype = dtype_numbered(node, "type");
  support(size_of(dtype) == size_of(x.dtype), "the bits of {} cannot be read as {}", name_of(x.dtype),
          name_of(dtype));
  return {{dtype, x.dims}};
}

void lower_bitcast(const Node& node, Lowering& out) {
  const Type& x = node.input_type(0);
  Copy bits{x.dtype, x.dtype};
  bits.nest.add({x.size(), {1, 1}});
  out.emit(bits, node);
}

bool by_element(const Node&, size_t slot, int64_t) { return slot == 0; }

constexpr OpDef op(std::string_view signature, auto infer, auto lower) {
  return {.signature = signature,
          .kind = Kind::recode,
          .infer = infer,
          .lower = lower,
          .keeps_apart = by_element};
}

constexpr OpDef ops[] = {
    op("Quantize(x, scales, zero_points?) -> (y) dtype='torch.qint8' axis=1", infer_quantize,
       lower<Formula::quantize>),
    op("AscendQuant(x) -> (y) scale=1.0 offset=0.0 sqrt_mode=false round_mode='Round' dst_type=2",
       infer_quant, lower<Formula::quant>),
    op("AscendAntiQuant(x) -> (y) scale=1.0 offset=0.0 dtype=0 sqrt_mode=false", infer_anti_quant,
       lower<Formula::anti_quant>),
    op("AscendDequant(x, deq_scale) -> (y) sqrt_mode=false relu_flag=false dtype=0", infer_from_sums,
       lower<Formula::dequant>),
    op("AscendRequant(x, req_scale) -> (y) relu_flag=false", infer_from_sums, lower<Formula::requant>),
    op("Bitcast(x) -> (y) type=0", infer_bitcast, lower_bitcast),
};

}  // namespace

std::span<const OpDef> quantize_ops() { return ops; }

std::string quantized_type_name(DType dtype) { return dtype == DType::u8 ? "torch.quint8" : "torch.qint8"; }

Weight scale_words(std::span<const ScaleWord> words, int64_t rank, int64_t axis) {
  std::vector<uint64_t> packed(words.size());
  std::ranges::transform(words, packed.begin(), &ScaleWord::pack);
  if (words.size() == 1 || axis == usual_axis(rank)) return Weight::list(std::move(packed));
  Ints dims(rank, 1);
  dims[axis] = std::ssize(words);
  return Weight::of(std::move(packed), dims);
}

std::vector<ScaleWord> scale_words_of(const Node& node) {
  std::vector<ScaleWord> words;
  for (const int64_t packed : node.input(1)->constant()->ints()) {
    ScaleWord& word = words.emplace_back(ScaleWord::unpack(packed));
    if (node.has_attr("sqrt_mode") && node.attr<bool>("sqrt_mode")) word.scale *= word.scale;
  }
  return words;
}

int64_t scale_axis(const Node& node) {
  const int64_t rank = node.input_type(0).rank();
  const Ints list = node.input_type(1).sizes();
  if (element_count(list) == 1) return 0;
  if (node.has_attr("axis")) return axis_in(node.attr<int64_t>("axis"), rank);
  if (std::ssize(list) != rank) return axis_in(usual_axis(rank), rank);
  return std::ranges::max_element(list) - list.begin();
}

}  // namespace omforge
