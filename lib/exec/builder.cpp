#include "exec/builder.h"

#include <numeric>

#include "exec/fixed_forms.h"
#include "exec/fold.h"
#include "exec/trace.h"
#include "ops/shapes.h"
#include "tensor/allowance.h"

namespace omforge {

Ints count_up(int64_t first, int64_t end) {
  constexpr int64_t most = 1 << 26;
  support(end - first <= most, "it would need a table of more than {} indices", most);
  Ints values(std::max<int64_t>(end - first, 0));
  std::iota(values.begin(), values.end(), first);
  return values;
}

Values outputs_of(Node& node) {
  Values outputs;
  for (Value& output : node.outputs) outputs.push_back(&output);
  return outputs;
}

Values Builder::add_multiple(std::string_view op, const Values& inputs, Attrs attrs) {
  Allowance::check_tensor_count(static_cast<int64_t>(graph_.value_count()));
  Node& node = add_node(graph_, op, name_, inputs, std::move(attrs), before_);
  try {
    graph_.set_outputs(node, infer_types(node));
  } catch (const Error&) {
    graph_.erase(node);  // the caller may find another way
    throw;
  }
  Values results;
  if (Value* const fixed = fixed_form(*this, node)) {
    results = {fixed};
  } else {
    for (Weight& weight : fold(node)) results.push_back(constant(std::move(weight)));
  }
  if (results.empty()) {
    trace_sizes(node);
    results = outputs_of(node);
    for (Value*& result : results) {
      if (!result->contents || !all_known(*result->contents)) continue;
      result =
          constant(Weight::of(values_of(*result->contents), result->type.sizes()).cast(result->type.dtype));
    }
  }
  if (std::ranges::find(results, &node, &Value::producer) == results.end()) graph_.erase(node);
  return results;
}

Value* Builder::add(std::string_view op, const Values& inputs, Attrs attrs) {
  return add_multiple(op, inputs, std::move(attrs)).front();
}

Value* Builder::constant(Weight weight) {
  static const Op& op = *find_op("Const");
  Node& node = graph_.add(op, name_, {}, before_);
  Types types(1);
  types[0] = Type::of(weight.dtype(), weight.dims(), weight.layout());
  graph_.set_outputs(node, std::move(types));
  node.weight = std::make_unique<Weight>(std::move(weight));
  return node.output();
}

Value* Builder::cast(Value* x, DType dtype) {
  return x->type.dtype == dtype ? x : add("Cast", {x}, {{"dst_type", info(dtype).api}});
}

Value* Builder::iota(const Dim& count) {
  return add("Range", {scalar(0, DType::i64), dim(count), scalar(1, DType::i64)});
}

// Sizes that stay in their place are a 0, and one more can be a -1. Then no shape has to be computed.
Value* Builder::reshape(Value* x, const Sizes& sizes) {
  const Dims& from = x->type.dims;
  if (from == sizes) return x;
  // Exporters' shape arithmetic is full of these, so they are spared a node that would only be folded.
  if (x->constant() != nullptr && all_known(sizes) && std::ranges::count(sizes, -1) == 0)
    return constant(x->constant()->reshaped(values_of(reshaped(from, sizes, /*literal_zero=*/true))));
  const bool literal_zero = std::ranges::count(sizes, 0) > 0;
  Dims target = sizes;
  for (size_t axis = 0; axis < std::min(from.size(), sizes.size()) && !literal_zero; ++axis) {
    if (!sizes[axis].known() && sizes[axis] == from[axis]) target[axis] = 0;
  }
  if (const auto free = std::ranges::find_if_not(target, &Dim::known); free != target.end()) {
    Dims others = sizes;
    others.erase(others.begin() + (free - target.begin()));
    const bool follows = product(others).bounds().low > 0 && product(from) == product(sizes);
    if (follows) *free = -1;
    if (!all_known(target) || reshaped(from, target, false) != sizes)
      return add("Reshape", {x, dims(sizes)}, {{"allowzero", 1}});
  }
  return add("Reshape", {x, dims(target)}, {{"allowzero", literal_zero ? 1 : 0}});
}

Value* Builder::reshape_by(Value* x, Value* shape, bool literal_zero) {
  const Dims sizes = reshaped(x->type.dims, known_dims(*shape), literal_zero);
  const bool computed = shape->constant() == nullptr && std::ranges::none_of(sizes, &Dim::is_opaque);
  if (computed || all_known(sizes)) return reshape(x, sizes);
  return sizes == x->type.dims ? x : add("Reshape", {x, shape}, {{"allowzero", literal_zero ? 1 : 0}});
}

Value* Builder::transpose(Value* x, Ints order) {
  return order == count_up(0, x->type.rank()) ? x : add("TransposeD", {x}, {{"perm", std::move(order)}});
}

Value* Builder::expand(Value* x, Sizes sizes) {
  const Dims& from = x->type.dims;
  if (broadcast(from, sizes) == from) return x;
  for (size_t back = 1; back <= std::min(from.size(), sizes.size()); ++back) {
    if (Dim& size = sizes.end()[-back]; !size.known() && size == from.end()[-back]) size = 1;
  }
  return all_known(sizes) ? add("ExpandD", {x}, {{"shape", values_of(sizes)}})
                          : add("Expand", {x, dims(sizes)});
}

Value* Builder::concat(Values parts, int64_t axis) {
  require(!parts.empty(), "there is nothing to join");
  // Exporters join empty tensors of any shape, which add nothing.
  const auto empty = [](const Value* part) { return product(part->type.dims) == 0; };
  if (!std::ranges::all_of(parts, empty)) std::erase_if(parts, empty);
  return parts.size() == 1 ? parts[0]
                           : add("ConcatD", parts, {{"concat_dim", axis}, {"N", std::ssize(parts)}});
}

Values Builder::split(Value* x, int64_t axis, const Sizes& sizes) {
  if (all_known(sizes)) {
    return add_multiple(
        "SplitVD", {x},
        {{"size_splits", values_of(sizes)}, {"split_dim", axis}, {"num_split", std::ssize(sizes)}});
  }
  Values parts;
  Dim done = 0;
  for (const Dim& size : sizes) {
    parts.push_back(slice(x, axis_in(axis, x->type.rank()), {done, done + size}));
    done = done + size;
  }
  return parts;
}

Value* Builder::slice(Value* x, Sizes begin, Sizes end, Ints steps) {
  const Dims& from = x->type.dims;
  require(begin.size() == from.size() && end.size() == from.size() && steps.size() == from.size(),
          "a slice needs an entry for each of {} axes", from.size());
  bool whole = true;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    // A place at a fixed distance from the end needs no computing.
    for (Dim* place : {&begin[axis], &end[axis]}) {
      if (place->known()) continue;
      const Dim distance = *place - from[axis];
      if (distance.known() && never_exceeds(0, *place)) *place = distance.value() < 0 ? distance : INT64_MAX;
    }
    const Dim last = from[axis].known() ? from[axis] : INT64_MAX;
    if (never_exceeds(from[axis], end[axis])) end[axis] = last;
    whole &= begin[axis] == 0 && end[axis] == last && steps[axis] == 1;
  }
  if (whole) return x;
  if (!all_known(begin) || !all_known(end))
    return add("StridedSliceV2", {x, dims(begin), dims(end), nullptr, ints(std::move(steps))});
  return add("StridedSliceD", {x},
             {{"begin", values_of(begin)}, {"end", values_of(end)}, {"strides", std::move(steps)}});
}

Value* Builder::slice(Value* x, int64_t axis, const Span& span, int64_t step) {
  Dims begin(x->type.rank(), 0);
  Dims end = x->type.dims;
  Ints steps(x->type.rank(), 1);
  begin[axis] = span.begin;
  end[axis] = span.end;
  steps[axis] = step;
  return slice(x, std::move(begin), std::move(end), std::move(steps));
}

Value* Builder::gather(Value* x, Value* indices, int64_t axis) {
  return add("GatherV2", {x, indices, scalar(static_cast<double>(axis), DType::i64)});
}

Value* Builder::reduce(std::string_view kind, Value* x, Ints axes, bool keep_dims) {
  if (axes.empty()) return x;
  return add(fmt::format("Reduce{}D", kind), {x}, {{"axes", std::move(axes)}, {"keep_dims", keep_dims}});
}

Value* Builder::pad(Value* x, const Sizes& pads, std::string mode, Value* fill) {
  if (pads == Dims(2 * x->type.rank(), 0)) return x;
  return add("PadV3", {x, dims(pads), fill}, {{"mode", std::move(mode)}});
}

}  // namespace omforge
