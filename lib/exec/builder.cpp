#include "exec/builder.h"

#include <numeric>

#include "exec/fold.h"
#include "support/error.h"

namespace omforge {

Ints count_up(int64_t first, int64_t end) {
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
  Node& node = add_node(graph_, op, name_, inputs, std::move(attrs), before_);
  graph_.set_outputs(node, infer_types(node));
  Values results;
  for (Weight& weight : fold(node)) results.push_back(constant(std::move(weight)));
  if (results.empty()) return outputs_of(node);
  graph_.erase(node);
  return results;
}

Value* Builder::add(std::string_view op, const Values& inputs, Attrs attrs) {
  return add_multiple(op, inputs, std::move(attrs)).front();
}

Value* Builder::constant(Weight weight) {
  Node& node = add_node(graph_, "Const", name_, {}, {}, before_);
  Types types;
  types.push_back(Type::of(weight.dtype(), weight.dims(), weight.layout()));
  graph_.set_outputs(node, std::move(types));
  node.weight = std::move(weight);
  return node.output();
}

Value* Builder::cast(Value* x, DType dtype) {
  return x->type.dtype == dtype ? x : add("Cast", {x}, {{"dst_type", info(dtype).api}});
}

Value* Builder::reshape(Value* x, const Ints& sizes) {
  if (std::ranges::equal(x->type.dims, sizes, std::equal_to<Dim>{})) return x;
  return add("Reshape", {x, ints(sizes)}, {{"allowzero", std::ranges::count(sizes, 0) > 0 ? 1 : 0}});
}

Value* Builder::transpose(Value* x, Ints order) {
  return order == count_up(0, x->type.rank()) ? x : add("TransposeD", {x}, {{"perm", std::move(order)}});
}

Value* Builder::expand(Value* x, Ints sizes) {
  return sizes == x->type.sizes() ? x : add("ExpandD", {x}, {{"shape", std::move(sizes)}});
}

Value* Builder::concat(Values parts, int64_t axis) {
  require(!parts.empty(), "there is nothing to join");
  // Exporters join empty tensors of any shape, which add nothing.
  const auto empty = [](const Value* part) { return product(part->type.dims) == 0; };
  if (!std::ranges::all_of(parts, empty)) std::erase_if(parts, empty);
  return parts.size() == 1 ? parts[0]
                           : add("ConcatD", parts, {{"concat_dim", axis}, {"N", std::ssize(parts)}});
}

Values Builder::split(Value* x, int64_t axis, const Ints& sizes) {
  return add_multiple("SplitVD", {x},
                      {{"size_splits", sizes}, {"split_dim", axis}, {"num_split", std::ssize(sizes)}});
}

Value* Builder::slice(Value* x, Ints begin, Ints end, Ints steps) {
  const size_t rank = x->type.rank();
  if (begin == Ints(rank, 0) && end == x->type.sizes() && steps == Ints(rank, 1)) return x;
  return add("StridedSliceD", {x},
             {{"begin", std::move(begin)}, {"end", std::move(end)}, {"strides", std::move(steps)}});
}

Value* Builder::slice(Value* x, int64_t axis, Range range, int64_t step) {
  Ints begin(x->type.rank(), 0);
  Ints end = x->type.sizes();
  Ints steps(x->type.rank(), 1);
  begin[axis] = range.begin;
  end[axis] = range.end;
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

Value* Builder::pad(Value* x, Ints pads, std::string mode, Value* fill) {
  if (pads == Ints(2 * x->type.rank(), 0)) return x;
  return add("PadV3", {x, ints(std::move(pads)), fill}, {{"mode", std::move(mode)}});
}

}  // namespace omforge
