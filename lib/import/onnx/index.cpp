// Operators that read, write or choose elements by their indices.
#include "import/forms.h"
#include "import/onnx/node.h"

namespace omforge::onnx {
namespace {

Values gather(SourceNode& n) {
  const int64_t axis = n.axis(0);
  const Weight* fixed = n.input(1)->constant();
  if (fixed == nullptr) return {n.gather(n.input(), n.input(1), axis)};
  Dims sizes = n.shape();
  const Ints indices = fixed->ints();
  const int64_t longest = sizes[axis].bounds().high;
  for (const int64_t index : indices) {
    if (index < -longest || index >= longest)
      fail(Code::invalid_model, "the index {} is outside an axis of {}", index, sizes[axis].str());
  }
  if (n.rank(1) > 0 || !sizes[axis].known()) return {n.gather(n.input(), n.input(1), axis)};
  const int64_t index = indices[0] < 0 ? indices[0] + longest : indices[0];
  sizes.erase(sizes.begin() + axis);
  return {n.reshape(n.slice(n.input(), axis, {index, index + 1}), sizes)};
}

Values gather_elements(SourceNode& n) { return {n.add("GatherElements", n.inputs(), {{"dim", n.axis(0)}})}; }

// The vendor's operator has no batch axes, so each tuple of indices is given its place along them.
Values gather_nd(SourceNode& n) {
  const int64_t batch_axes = n.integer("batch_dims", 0);
  require(batch_axes >= 0 && batch_axes < n.rank(1), "the indices do not have {} batch axes", batch_axes);
  Dims column = n.shape(1);
  column.back() = 1;
  Values parts;
  for (int64_t axis = 0; axis < batch_axes; ++axis)
    parts.push_back(n.positions(column[axis], n.rank(1) - 1 - axis, n.dtype(1)).expand(column));
  parts.push_back(n.input(1));
  return {n.add("GatherNd", {n.input(), n.concat(parts, -1)})};
}

// A mean is of the old value and all the updates that meet it. That of integers is rounded down.
Value* scatter(SourceNode& n, const Values& inputs, int64_t axis) {
  const std::string reduction = n.text("reduction", "none");
  if (reduction != "mean")
    return n.add("ScatterElements", inputs, {{"axis", axis}, {"reduction", reduction}});
  require(inputs.size() == 3, "it needs data, indices and updates");
  const DType wide = is_float(n.dtype()) ? DType::f64 : n.dtype() == DType::u64 ? DType::u64 : DType::i64;
  const auto added = [&](const auto& prepare) {
    return n.term(n.add("ScatterElements", {prepare(inputs[0]), inputs[1], prepare(inputs[2])},
                        {{"axis", axis}, {"reduction", "add"}}));
  };
  Term sum = added([&](Value* x) { return n.cast(x, wide); });
  const Term count = added([&](Value* x) { return n.expand(n.scalar(1, wide), x->type.dims); });
  if (!is_float(wide)) sum = sum - sum.then("FloorMod", count);
  return (sum / count).cast(n.dtype());
}

Values scatter_elements(SourceNode& n) { return {scatter(n, n.inputs(), n.axis(0))}; }

Values scatter_nd(SourceNode& n) {
  if (n.text("reduction", "none") == "none") return {n.add("TensorScatterUpdate", n.inputs())};
  return {n.reshape(scatter(n, scatter_by_rows(n.in(0), n.in(1), n.in(2)), 0), n.shape())};
}

Values top_k(SourceNode& n) {
  Value* const k = n.reshape(n.opset() < 10 ? n.ints({n.integer("k")}) : n.input(1), {});
  const Values top = n.add_multiple("TopK", {n.input(), n.cast(k, DType::i32)},
                                    {{"dim", n.axis(-1)}, {"largest", n.flag("largest", true)}});
  return {top[0], n.cast(top[1], DType::i64)};
}

Values one_hot(SourceNode& n) {
  const auto depth = truncate<int64_t>(n.fixed_scalar(1));
  require(n.sizes(2) == Ints{2}, "it needs one value for off and one for on");
  Term index = n.in(0).cast(DType::i64);
  if (n.opset() >= 11) index = (index + depth).where(index.then("Less", 0), index);
  const Term hot = hot_places(index, depth, n.integer("axis", -1));
  const Term values = n.in(2);
  const Term off = values.slice(0, {0, 1});
  return {values.slice(0, {1, 2}).where(hot, off)};
}

// Compares each element's column with its row plus `k`.
Term diagonal_test(SourceNode& n, std::string_view comparison, Value* k) {
  require(n.rank() >= 2, "it needs a matrix");
  const Dims& sizes = n.shape();
  const Term rows = n.positions(sizes.end()[-2], 1) + n.reshape(k, {});
  return n.positions(sizes.back()).then(comparison, rows);
}

Values triangle(SourceNode& n) {
  Value* const k = n.optional_input(1) != nullptr ? n.input(1) : n.scalar(0, DType::i64);
  return {n.in(0).where(diagonal_test(n, n.flag("upper", true) ? "GreaterEqual" : "LessEqual", k), 0)};
}

Values eye_like(SourceNode& n) {
  n.need_rank(0, 2);
  const DType dtype = n.attribute("dtype") != nullptr ? dtype_from(n.integer("dtype")) : n.dtype();
  return {diagonal_test(n, "Equal", n.ints({n.integer("k", 0)})).cast(dtype)};
}

Values reverse_sequence(SourceNode& n) {
  return {reversed_sequences(n.in(0), n.in(1), n.integer("time_axis", 0), n.integer("batch_axis", 1))};
}

// Writes new entries into a cache, from a place that each item of the batch has for itself.
Values tensor_scatter(SourceNode& n) {
  const int64_t axis = n.axis(-2);
  n.need_rank(1, n.rank());
  const Ints update = n.sizes(1);
  Term places = n.positions(update[axis], n.rank() - 1 - axis);
  if (n.optional_input(2) != nullptr) {
    Ints along_batch(n.rank(), 1);
    along_batch[0] = update[0];
    places = places + n.reshape(n.input(2), along_batch);
  }
  if (n.text("mode", "linear") == "circular") places = places.then("FloorMod", n.sizes()[axis]);
  return {n.add("ScatterElements", {n.input(), places.expand(update), n.input(1)}, {{"axis", axis}})};
}

constexpr Importer importers[] = {
    {"EyeLike", eye_like},
    {"Gather", gather},
    {"GatherElements", gather_elements},
    {"GatherND", gather_nd},
    {"OneHot", one_hot},
    {"ReverseSequence", reverse_sequence},
    {"Scatter", scatter_elements},
    {"ScatterElements", scatter_elements},
    {"ScatterND", scatter_nd},
    {"TensorScatter", tensor_scatter},
    {"TopK", top_k},
    {"Trilu", triangle},
};

}  // namespace

std::span<const Importer> index_importers() { return importers; }

}  // namespace omforge::onnx
