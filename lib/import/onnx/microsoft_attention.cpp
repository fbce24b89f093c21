// The attention operators of com.microsoft, and their rotary embedding.
#include "import/onnx/attention.h"
#include "import/onnx/microsoft.h"
#include "import/onnx/quantized.h"

namespace omforge::onnx {
namespace {

// A mask is the length of each sequence, or a flag for each key, or one for each query and key.
Term attend(SourceNode& n, Term queries, Term keys, Term values, Value* mask, Value* bias) {
  Term scores = plus_optional(attention_scores(n, queries, keys, n.real("scale", 0)), bias);
  const int64_t batch = queries.size(0);
  const Term key = n.positions(keys.size(2));
  if (mask != nullptr) {
    const Term given = n.term(mask).cast(DType::i64);
    const int64_t rank = mask->type.rank();
    support(rank == 2 || rank == 3 || (rank == 1 && given.size(0) == batch), "a mask of {} is not supported",
            to_string(mask->type.dims));
    const Term seen =
        rank == 1
            ? key.then("Less", given.reshape({batch, 1, 1, 1}))
            : given.reshape({batch, 1, rank == 3 ? given.size(1) : 1, given.size(-1)}).then("Greater", 0);
    scores = scores + n.term(n.scalar_like(0, scores)).where(seen, n.real("mask_filter_value", -10000));
  }
  if (n.flag("unidirectional")) {
    const Term query = n.positions(queries.size(2), 1) + (keys.size(2) - queries.size(2));
    scores = scores.where(key.then("LessEqual", query), -std::numeric_limits<double>::infinity());
  }
  return join_heads(product_by_heads(n, scores.then("SoftmaxV2"), values));
}

// One product has given the queries, keys and values side by side.
Values attend_packed(SourceNode& n, Term all, Value* mask, Value* past, Value* bias) {
  support(past == nullptr && !n.flag("do_rotary"), "a past and rotary embeddings are not supported here");
  const Ints widths = n.integers("qkv_hidden_sizes", Ints(3, all.size(-1) / 3));
  require(widths.size() == 3, "qkv_hidden_sizes needs three entries");
  std::vector<Term> parts;
  for (Value* part : n.split(all, -1, widths))
    parts.push_back(split_heads(n.term(part), n.integer("num_heads")));
  return {attend(n, parts[0], parts[1], parts[2], mask, bias)};
}

Values attention(SourceNode& n) {
  enum Input : size_t { x, weights, bias, mask, past, score_bias };
  const Term all = plus_optional(n.matmul(n.input(x), n.input(weights)), n.optional_input(bias));
  return attend_packed(n, all, n.optional_input(mask), n.optional_input(past), n.optional_input(score_bias));
}

Values quantized_attention(SourceNode& n) {
  enum Input : size_t { x, weights, bias, x_scale, weights_scale, mask, x_zero, weights_zero, past };
  const Term sums =
      standard(n, "MatMulInteger",
               {n.input(x), n.input(weights), n.optional_input(x_zero), n.optional_input(weights_zero)});
  const Term all = rescaled(sums, n.in(x_scale)*n.input(weights_scale)).cast(n.dtype(bias)) + n.input(bias);
  return attend_packed(n, all, n.optional_input(mask), n.optional_input(past), nullptr);
}

Values multi_head_attention(SourceNode& n) {
  enum Input : size_t { query, key, value, bias, mask, score_bias, past_key, past_value, past_length };
  support(n.rank() == 3 && n.optional_input(value) != nullptr && n.optional_input(past_length) == nullptr,
          "packed inputs and a shared past are not supported");
  const int64_t width = n.sizes()[2];
  std::vector<Term> parts;
  for (const size_t slot : {query, key, value}) {
    Term x = n.in(slot);
    const int64_t first = width * std::ssize(parts);
    if (n.optional_input(bias) != nullptr && n.rank(slot) == 3)
      x = x + n.in(bias).slice(0, {first, first + x.size(2)});
    x = split_heads(x, n.integer("num_heads"));
    Value* const past = slot == query ? nullptr : n.optional_input(slot == key ? past_key : past_value);
    parts.push_back(past != nullptr ? n.term(n.concat({past, x}, 2)) : x);
  }
  return {
      attend(n, parts[query], parts[key], parts[value], n.optional_input(mask), n.optional_input(score_bias)),
      parts[key], parts[value]};
}

// A single position is that of the first token. Without a count of heads, the tables tell their size.
Values rotary_embedding(SourceNode& n) {
  enum Input : size_t { x, positions, cosines, sines };
  support(!n.flag("is_packed_batching"), "packed batches are not supported");
  n.need_rank(cosines, 2);
  Term places = n.in(positions);
  if (n.rank(positions) < 2) {
    const Term steps = n.positions(n.in(x).size(-2));
    places = (steps + places).reshape({1, steps.size(0)});
  }
  int64_t heads = n.integer("num_heads", 0);
  if (heads == 0) heads = (n.in(x).dim(-1) / (n.shape(cosines)[1] * 2)).value();
  return n.import_as("RotaryEmbedding", {n.input(x), n.input(cosines), n.input(sines), places},
                     {{.name = "num_heads", .i = heads}});
}

// Each item's new keys and values go into its cache, after those that it has. A first prompt starts at 0.
Values group_query_attention(SourceNode& n) {
  enum Input : size_t {
    query,
    key,
    value,
    past_key,
    past_value,
    last_places,
    total,
    cosines,
    sines,
    unknown
  };
  for (size_t slot = unknown; slot < n.proto().inputs.size(); ++slot)
    support(n.optional_input(slot) == nullptr, "its input {} is not supported", slot);
  support(n.integer("smooth_softmax", 0) != 1 && n.flag("causal", true),
          "only plain causal attention is supported");
  n.need_rank(query, 3);
  const int64_t heads = n.integer("num_heads"), groups = n.integer("kv_num_heads");
  const Values parts = n.optional_input(key) == nullptr
                           ? n.split(split_heads(n.in(query), (Dim(groups) * 2 + heads).value()), 1,
                                     Ints{heads, groups, groups})
                           : Values{split_heads(n.in(query), heads), split_heads(n.in(key), groups),
                                    split_heads(n.in(value), groups)};

  const int64_t batch = n.in(query).size(0), length = n.in(query).size(1);
  const auto longest = truncate<int64_t>(n.fixed_scalar(total));
  const Term last = n.in(last_places).cast(DType::i64).reshape({batch, 1});
  const Term start = length == longest ? n.term(n.ints({0})).expand({batch, 1}) : last - (length - 1);
  const Term places = start + n.positions(length);
  const auto turned = [&](Value* x) -> Value* {
    if (!n.flag("do_rotary")) return x;
    n.need_rank(cosines, 2);
    return standard(n, "RotaryEmbedding", {x, n.input(cosines), n.input(sines), places},
                    {{.name = "interleaved", .i = n.integer("rotary_interleaved", 0)},
                     {.name = "rotary_embedding_dim", .i = 2 * n.sizes(cosines)[1]}});
  };

  const int64_t room = std::max(longest, n.optional_input(past_key) != nullptr ? n.in(past_key).size(2) : 0);
  const Term is_old = n.positions(room, 1).then("Less", start.reshape({batch, 1, 1, 1}));
  const auto cached = [&](size_t slot, Value* fresh) {
    const Term past = n.optional_input(slot) != nullptr ? n.in(slot) : n.term(fresh).slice(2, {0, 0});
    const Term old = n.term(n.pad(past, {0, 0, 0, 0, 0, room - past.size(2), 0, 0})).where(is_old, 0);
    return standard(n, "TensorScatter", {old, fresh, start});
  };
  const Term keys = cached(past_key, turned(parts[key]));
  const Term values = cached(past_value, parts[value]);

  const Term own = places.reshape({batch, 1, length, 1});
  const Term age = own - n.positions(room);
  Term seen = age.then("GreaterEqual", 0);
  if (const int64_t window = n.integer("local_window_size", -1); window >= 0)
    seen = seen.then("LogicalAnd", age.then("Less", window));
  return {join_heads(standard(n, "Attention", {turned(parts[query]), keys, values, seen})), keys, values};
}

constexpr Importer importers[] = {
    microsoft("Attention", attention),
    microsoft("GroupQueryAttention", group_query_attention),
    microsoft("MultiHeadAttention", multi_head_attention),
    microsoft("QAttention", quantized_attention),
    microsoft("RotaryEmbedding", rotary_embedding),
};

}  // namespace

std::span<const Importer> microsoft_attention_importers() { return importers; }

}  // namespace omforge::onnx
