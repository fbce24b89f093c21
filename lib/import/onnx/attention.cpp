// Attention in its several forms, and rotary position embeddings.
#include "import/onnx/attention.h"

#include <cmath>

namespace omforge::onnx {

Term split_heads(Term x, int64_t heads) {
  if (x->type.rank() == 4) return x;
  require(x->type.rank() == 3 && heads > 0 && x.size(2) % heads == 0, "{} does not split into {} heads",
          to_string(x->type.dims), heads);
  return x.reshape({x.size(0), x.size(1), heads, x.size(2) / heads}).transpose({0, 2, 1, 3});
}

Term join_heads(Term x) {
  return x.transpose({0, 2, 1, 3}).reshape({x.size(0), x.size(2), x.size(1) * x.size(3)});
}

Term product_by_heads(SourceNode& n, Term left, Term right) {
  const int64_t groups = right.size(1);
  require(groups > 0 && left.size(1) % groups == 0, "{} heads cannot share {}", left.size(1), groups);
  const Term grouped =
      left.reshape({left.size(0), groups, left.size(1) / groups * left.size(2), left.size(3)});
  return n.matmul(grouped, right).reshape({left.size(0), left.size(1), left.size(2), right.size(3)});
}

// Scaling comes first, so that the products stay small enough for float16.
Term attention_scores(SourceNode& n, Term queries, Term keys, double scale) {
  const Term scaled = queries * (scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(queries.size(3))));
  return product_by_heads(n, scaled, keys.transposed());
}

namespace {

constexpr double hidden = -std::numeric_limits<double>::infinity();

enum AttentionInput : size_t { mask = 3, past_keys, past_values, key_lengths };

// What is added to the scores: the model's mask, and minus infinity for the keys that a query may not see.
std::optional<Term> attention_bias(SourceNode& n, int64_t queries, int64_t keys) {
  std::optional<Term> bias;
  const auto allow_only = [&](Term allowed) {
    bias = (bias ? *bias : n.term(n.scalar(0, n.dtype()))).where(allowed, hidden);
  };
  if (n.optional_input(mask) != nullptr) {
    require(n.rank(mask) > 0, "the mask needs an axis for the keys");
    if (n.dtype(mask) == DType::boolean)
      allow_only(n.in(mask));
    else
      bias = n.in(mask).cast(n.dtype());
    Ints pads(2 * n.rank(mask));
    pads.back() = keys - bias->size(-1);
    bias = n.term(n.pad(*bias, pads, "constant", n.scalar(hidden, n.dtype())));
  }

  // The queries are the last of the keys, whether those come from a past or fill part of a fixed cache.
  const Term key = n.positions(keys);
  Term query = n.positions(queries, 1);
  if (n.optional_input(past_keys) != nullptr) query = query + n.in(past_keys).size(2);
  if (n.optional_input(key_lengths) != nullptr) {
    const Term lengths = n.in(key_lengths).reshape({n.in(0).size(0), 1, 1, 1});
    query = query + (lengths - queries);
    allow_only(key.then("Less", lengths));
  }
  const int64_t before = n.integer("left_window_size", -1);
  const int64_t after = n.flag("is_causal") ? 0 : n.integer("right_window_size", -1);
  if (before >= 0) allow_only(key.then("GreaterEqual", query - std::min(before, keys + queries)));
  if (after >= 0) allow_only(key.then("LessEqual", query + std::min(after, keys + queries)));
  return bias;
}

Values attention(SourceNode& n) {
  const auto with_past = [&](size_t slot, size_t past) {
    const Term fresh = split_heads(n.in(slot), n.integer("kv_num_heads", 0));
    return n.optional_input(past) != nullptr ? n.term(n.concat({n.input(past), fresh}, 2)) : fresh;
  };
  const Term queries = split_heads(n.in(0), n.integer("q_num_heads", 0));
  const Term keys = with_past(1, past_keys);
  const Term values = with_past(2, past_values);

  const Term scores = attention_scores(n, queries, keys, n.real("scale", 0));
  const float cap = n.real("softcap", 0);
  const Term capped = cap > 0 ? (scores / cap).then("Tanh") * cap : scores;
  const std::optional<Term> bias = attention_bias(n, queries.size(2), keys.size(2));
  const Term biased = bias ? capped + *bias : capped;
  Term shares = biased.then("SoftmaxV2");
  if (bias) {  // a query that sees no key takes nothing
    const Term sees = bias->reduce("Max", {(*bias)->type.rank() - 1}).then("NotEqual", hidden);
    if (!is_filled_with(sees, 1)) shares = shares.where(sees, 0);
  }

  const Term y = product_by_heads(n, shares.cast(values->type.dtype), values).cast(n.dtype());
  const Values stages{scores, capped, biased, shares};
  const int64_t shown = n.integer("qk_matmul_output_mode", 0);
  require(shown >= 0 && shown < std::ssize(stages), "there is no qk_matmul_output_mode {}", shown);
  return {n.rank() == 3 ? join_heads(y) : y, keys, values, stages[shown]};
}

// A graph of the model's may change the scores, and another the shares.
Values flex_attention(SourceNode& n) {
  for (const size_t slot : {0, 1, 2}) n.need_rank(slot, 4);
  const DType usual = n.dtype() == DType::f64 ? DType::f64 : DType::f32;
  const DType dtype =
      n.attribute("softmax_precision") != nullptr ? dtype_from(n.integer("softmax_precision")) : usual;
  const auto modified = [&](Bytes graph, Term x) {
    if (n.attribute(graph) == nullptr) return x;
    const Values results = n.inline_graph(graph, {x});
    require(results.size() == 1 && results[0]->type == x->type, "{} must give what it takes", graph);
    return n.term(results[0]);
  };
  const Term scores =
      modified("score_mod", attention_scores(n, n.in(0), n.in(1), n.real("scale", 0)).cast(dtype));
  const Term shares = modified("prob_mod", scores.then("SoftmaxV2"));
  return {product_by_heads(n, shares.cast(n.dtype(2)), n.in(2))};
}

// Each head keeps a matrix, which every token first fades, then writes to, then reads. This is unrolled.
Values linear_attention(SourceNode& n) {
  enum Input : size_t { query, key, value, past, decay, rate };
  for (const size_t slot : {query, key, value}) n.need_rank(slot, 3);
  const int64_t key_heads = n.integer("kv_num_heads");
  const int64_t heads = n.integer("v_num_heads", 0) > 0 ? n.integer("v_num_heads") : key_heads;
  const auto split = [&](size_t slot, int64_t count) {
    return split_heads(n.in(slot).cast(DType::f32), count);
  };
  const Term values = split(value, heads);
  const auto shared = [&](Term x) {
    require(heads % key_heads == 0, "{} heads cannot share {}", heads, key_heads);
    return heads == key_heads ? x : n.term(n.gather(x, n.positions(heads) / (heads / key_heads), 1));
  };
  const Term keys = shared(split(key, key_heads));
  const double scale =
      n.real("scale", 0) != 0 ? n.real("scale", 0) : 1 / std::sqrt(static_cast<double>(keys.size(3)));
  const Term queries = shared(split(query, n.integer("q_num_heads"))) * scale;
  const std::string rule = n.text("update_rule", "gated_delta");
  std::optional<Term> fades, rates;
  if (rule.starts_with("gated")) fades = split(decay, heads).then("Exp");
  if (rule.ends_with("delta")) rates = split(rate, n.in(rate).size(-1));

  const int64_t batch = keys.size(0);
  const int64_t length = keys.size(2);
  support(length <= 8192, "a sequence of {} tokens is too long for linear attention", length);
  const DType state_dtype = n.dtype(n.optional_input(past) != nullptr ? past : query);
  Term state =
      n.optional_input(past) != nullptr ? n.in(past).cast(DType::f32) : n.term(n.scalar(0, DType::f32));
  state = state.expand({batch, heads, keys.size(3), values.size(3)});
  const auto as_steps = [&](int64_t count) {
    return Ints{batch, count, heads, keys.size(3), values.size(3)};
  };
  Values outputs{n.expand(n.scalar(0, DType::f32), {batch, queries.size(1), 0, values.size(3)})};
  Values states{n.expand(n.scalar(0, DType::f32), as_steps(0))};
  for (int64_t time = 0; time < length; ++time) {
    const auto now = [&](Term x) { return x.slice(2, {time, time + 1}); };
    const Term address = now(keys);
    Term news = now(values);
    if (fades) state = state * now(*fades).transposed();
    if (rates) {
      news = news - n.matmul(address, state);
      news = news * now(*rates);
    }
    state = address.transposed().then("FusedMulAdd", news, state);
    outputs.push_back(product_by_heads(n, now(queries), state));
    if (n.has_output(2)) states.push_back(state.reshape(as_steps(1)));
  }
  return {join_heads(n.term(n.concat(outputs, 2))).cast(n.dtype()), state.cast(state_dtype),
          n.cast(n.concat(states, 1), state_dtype)};
}

// Turns pairs of features by an angle that depends on the token's position.
Values rotary_embedding(SourceNode& n) {
  const Term x = split_heads(n.in(0), n.integer("num_heads", 0));
  const int64_t turned =
      n.integer("rotary_embedding_dim", 0) > 0 ? n.integer("rotary_embedding_dim") : x.size(3);
  require(turned % 2 == 0 && turned <= x.size(3), "cannot turn {} of {} features", turned, x.size(3));
  const bool interleaved = n.flag("interleaved");
  const int64_t half = turned / 2;
  const int64_t pair_axis = interleaved ? 4 : 3;
  const auto paired = [&](Ints sizes, int64_t members) {
    sizes.push_back(half);
    sizes.insert(sizes.begin() + pair_axis, members);
    return sizes;
  };
  const auto table = [&](size_t slot) {
    const Term rows =
        n.optional_input(3) != nullptr ? n.term(n.gather(n.input(slot), n.input(3), 0)) : n.in(slot);
    require(rows->type.rank() == 3, "the angles need a batch, positions and features");
    return rows.slice(2, {0, half}).reshape(paired({rows.size(0), 1, rows.size(1)}, 1));
  };
  const Term cosine = table(1);
  const Term sine = table(2);
  const Term pairs = x.slice(3, {0, turned}).reshape(paired({x.size(0), x.size(1), x.size(2)}, 2));
  const Term a = pairs.slice(pair_axis, {0, 1});
  const Term b = pairs.slice(pair_axis, {1, 2});
  const Term minus_sine = -sine;
  Value* const rotated = n.concat(
      {b.then("FusedMulAdd", minus_sine, a * cosine), b.then("FusedMulAdd", cosine, a * sine)}, pair_axis);
  const Term y = n.term(n.concat(
      {n.reshape(rotated, {x.size(0), x.size(1), x.size(2), turned}), x.slice(3, {turned, x.size(3)})}, 3));
  return {n.rank() == 3 ? join_heads(y) : y};
}

constexpr Importer importers[] = {
    {"Attention", attention},
    {.op_type = "FlexAttention", .import = flex_attention, .domain = "ai.onnx.preview"},
    {"LinearAttention", linear_attention},
    {"RotaryEmbedding", rotary_embedding},
};

}  // namespace

std::span<const Importer> attention_importers() { return importers; }

}  // namespace omforge::onnx
