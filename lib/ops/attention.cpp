// Fused attention. A layout spells the axes of a tensor: Batch, Sequence, the Number of heads, the Depth of
// one, and H for N and D as one axis.
#include "ops/attention.h"

#include "core/attention.h"
#include "ops/lowering.h"
#include "ops/shapes.h"

namespace omforge {
namespace {

constexpr std::string_view bnsd = "BNSD";

struct Layouts {
  std::string_view inputs, result;
};

Layouts layouts_of(const Node& node) {
  return option_named<Layouts>(node, "input_layout",
                               {{"BSH", {"BSH", "BSH"}},
                                {"SBH", {"SBH", "SBH"}},
                                {"BSND", {"BSND", "BSND"}},
                                {"BNSD", {bnsd, bnsd}},
                                {"BNSD_BSND", {bnsd, "BSND"}}});
}

// An input's sizes as B, N, S and D.
Dims sizes_of(const Node& node, size_t slot) {
  const std::string_view layout = layouts_of(node).inputs;
  const Dims& dims = node.input_type(slot).dims;
  const auto heads = node.attr<int64_t>("num_heads");
  if (dims.size() != layout.size())
    fail(Code::invalid_model, "{} is not laid out as {}", to_string(dims), layout);
  const auto size = [&](char axis) { return dims[layout.find(axis)]; };
  const bool packed = layout.ends_with('H');
  if (heads <= 0 || (packed ? !may_equal(size('H') % heads, 0) : size('N') != heads))
    fail(Code::invalid_model, "{} does not have {} heads", to_string(dims), heads);
  return {size('B'), heads, size('S'), packed ? size('H') / heads : size('D')};
}

Types infer(const Node& node) {
  const auto present = [](const Value* input) { return input != nullptr; };
  support(node.inputs().size() <= 4 || std::none_of(node.inputs().begin() + 4, node.inputs().end(), present),
          "attention takes its mask as pse_shift, and no later inputs");
  const DType dtype = node.input_type(0).dtype;
  need_short_floats(node, dtype);
  require(node.input_type(1).dtype == dtype && node.input_type(2).dtype == dtype,
          "the query, key and value differ in type");
  const Dims q = sizes_of(node, 0);
  const Dims k = sizes_of(node, 1);
  const Dims v = sizes_of(node, 2);
  if (const Value* bias = node.input(3)) need_short_floats(node, bias->type.dtype);
  const Dims scores = score_dims(node);
  if (scores.size() != 4 || scores[1] != q[1] || !may_equal(q[3], k[3]) || !may_equal(scores[3], v[2]))
    fail(Code::invalid_model, "the query {}, key {}, value {} and scores {} do not fit", to_string(q),
         to_string(k), to_string(v), to_string(scores));
  const Dims sizes{broadcast(Dims{scores[0]}, Dims{v[0]})[0], q[1], scores[2], v[3]};
  Type y{dtype};
  for (const char axis : layouts_of(node).result)
    y.dims.push_back(axis == 'H' ? sizes[1] * sizes[3] : sizes[bnsd.find(axis)]);
  return {y};
}

Attention::Heads heads_of(const Type& type, std::string_view layout, int64_t heads) {
  const Ints sizes = type.sizes();
  const Ints strides = broadcast_strides(sizes, layout.size());
  const auto stride = [&](char axis) { return strides[layout.find(axis)]; };
  return {{type.dtype, {stride('S')}, {strides.back()}},
          stride('B'),
          layout.ends_with('H') ? sizes.back() / heads : stride('N')};
}

void lower(const Node& node, Lowering& out) {
  const auto [inputs, result] = layouts_of(node);
  const Ints q = values_of(sizes_of(node, 0));
  const Ints v = values_of(sizes_of(node, 2));
  const Ints y = node.output()->type.sizes();
  Attention kernel{.nan_as_zero = node.attr<bool>("nan_as_zero"),
                   .scale = node.attr<float>("scale_value"),
                   .batch = y[result.find('B')],
                   .heads = q[1],
                   .queries = y[result.find('S')],
                   .keys = v[2],
                   .depth = q[3],
                   .width = v[3],
                   .result = heads_of(node.output()->type, result, q[1]),
                   .query = heads_of(node.input_type(0), inputs, q[1]),
                   .key = heads_of(node.input_type(1), inputs, q[1]),
                   .value = heads_of(node.input_type(2), inputs, q[1])};
  if (node.input(3) != nullptr) kernel.bias = heads_of(node.input_type(3), bnsd, q[1]);
  out.emit(kernel, node);
}

// nan_as_zero and the layout SBH are ours.
constexpr OpDef ops[] = {
    {"PromptFlashAttention(query, key, value, pse_shift?, atten_mask?, actual_seq_lengths?, "
     "actual_seq_lengths_kv?, deq_scale1?, quant_scale1?, deq_scale2?, quant_scale2?, quant_offset2?) -> "
     "(attention_out) num_heads=1 scale_value=1.0 input_layout='BSH' nan_as_zero=false",
     Kind::normalize, infer, lower},
};

}  // namespace

// Sizes that only run time will tell may turn out to be 1, so they broadcast as in the separate operators.
Dims score_dims(const Node& node) {
  const Dims q = sizes_of(node, 0);
  const Dims k = sizes_of(node, 1);
  const Dims scores = broadcast(Dims{q[0], q[1], q[2], 1}, Dims{k[0], k[1], 1, k[2]});
  return node.input(3) != nullptr ? broadcast(scores, node.input_type(3).dims) : scores;
}

std::span<const OpDef> attention_ops() { return ops; }

}  // namespace omforge
