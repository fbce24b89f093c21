#include "import/forms.h"

namespace omforge {
namespace {

// 0, 1, ... along an axis that has `later_axes` of size 1 after it.
Term positions(const Term& like, const Dim& count, int64_t later_axes = 0) {
  Dims dims(later_axes + 1, 1);
  dims[0] = count;
  return like.with(like.builder().iota(count)).reshape(dims);
}

void check_blocks(const Term& x, int64_t block) {
  require(x->type.rank() == 4 && block >= 1 && block < 1 << 20,
          "it needs an input of rank 4 and a positive block size");
}

}  // namespace

Term product_by_elements(const Term& left, const Term& right) {
  Dims rows = left->type.dims;
  Dims columns = right->type.dims;
  if (rows.size() < 2 || columns.size() < 2 || !may_equal(rows.back(), columns.end()[-2]))
    fail(Code::invalid_model, "cannot multiply {} by {}", to_string(rows), to_string(columns));
  rows.emplace_back(1);
  columns.insert(columns.end() - 2, 1);
  const Term products = left.reshape(rows) * right.reshape(columns);
  support(product(products->type.dims).bounds().low <= 1 << 28,
          "a matrix product of this size cannot be in {}", name_of(left->type.dtype));
  return products.reduce("Sum", {products->type.rank() - 2}, false);
}

// The cube takes neither integers nor float64.
Term matrix_product(const Term& left, const Term& right, bool turn_left, bool turn_right) {
  const DType dtype = left->type.dtype;
  if (!is_float(dtype) || dtype == DType::f64) {
    const Term first = turn_left ? left.transposed() : left;
    return product_by_elements(first, turn_right ? right.transposed() : right);
  }
  Builder& b = left.builder();
  return left.with(
      left->type.rank() == 2 && right->type.rank() == 2
          ? b.add("MatMulV2", {left, right}, {{"transpose_x1", turn_left}, {"transpose_x2", turn_right}})
          : b.add("BatchMatMulV2", {left, right}, {{"adj_x1", turn_left}, {"adj_x2", turn_right}}));
}

Term squeezed(const Term& x, const Ints& axes) {
  const Dims& dims = x->type.dims;
  const std::vector<bool> named = axis_set(axes, x->type.rank());
  Dims kept;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const Dim& size = dims[axis];
    if (named[axis] && !may_equal(size, 1))
      fail(Code::invalid_model, "cannot squeeze axis {} of {}", axis, to_string(dims));
    if (axes.empty() && !size.known() && size.bounds().low <= 1)
      throw NotFixed(fmt::format(
          "it names no axes, so its rank would depend on {}, which must be fixed, or above 1", size.str()));
    if (axes.empty() ? size != 1 : !named[axis]) kept.push_back(size);
  }
  return x.reshape(kept);
}

Term unsqueezed(const Term& x, const Ints& axes) {
  const std::vector<bool> added = axis_set(axes, x->type.rank() + std::ssize(axes));
  Dims dims;
  auto old = x->type.dims.begin();
  for (const bool is_new : added) dims.push_back(is_new ? 1 : *old++);
  return x.reshape(dims);
}

Term shuffled_channels(const Term& x, int64_t groups) {
  const Dims& dims = x->type.dims;
  require(dims.size() >= 2 && groups > 0, "it needs channels and groups");
  return x.reshape({dims[0], groups, dims[1] / groups, product({dims.begin() + 2, dims.end()})})
      .transpose({0, 2, 1, 3})
      .reshape(dims);
}

Term diagonals(Builder& builder, const Dim& rows, const Dim& columns) {
  const Term across(builder, builder.iota(columns));
  return across - positions(across, rows, 1);
}

Term depth_to_space(const Term& x, int64_t block, bool block_first) {
  check_blocks(x, block);
  const Dim channels = x.dim(1) / (block * block);
  const Term blocks =
      block_first
          ? x.reshape({x.dim(0), block, block, channels, x.dim(2), x.dim(3)}).transpose({0, 3, 4, 1, 5, 2})
          : x.reshape({x.dim(0), channels, block, block, x.dim(2), x.dim(3)}).transpose({0, 1, 4, 2, 5, 3});
  return blocks.reshape({x.dim(0), channels, x.dim(2) * block, x.dim(3) * block});
}

Term space_to_depth(const Term& x, int64_t block, bool block_first) {
  check_blocks(x, block);
  const Dim height = x.dim(2) / block;
  const Dim width = x.dim(3) / block;
  return x.reshape({x.dim(0), x.dim(1), height, block, width, block})
      .transpose(block_first ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4})
      .reshape({x.dim(0), x.dim(1) * block * block, height, width});
}

Term hot_places(const Term& indices, const Dim& depth, int64_t axis) {
  Dims dims = indices->type.dims;
  axis = axis_in(axis, std::ssize(dims) + 1);
  dims.insert(dims.begin() + axis, 1);
  const Term column = indices.cast(DType::i64).reshape(dims);
  return column.then("Equal", positions(indices, depth, indices->type.rank() - axis));
}

Term reversed_sequences(const Term& x, const Term& lengths, int64_t time_axis, int64_t batch_axis) {
  const int64_t rank = x->type.rank();
  time_axis = axis_in(time_axis, rank);
  Dims along_batch(rank, 1);
  along_batch[axis_in(batch_axis, rank)] = x.dim(batch_axis);
  const Term time = positions(x, x.dim(time_axis), rank - 1 - time_axis);
  const Term mirrored = lengths.cast(DType::i64).reshape(along_batch) - 1 - time;
  const Term source = mirrored.where(mirrored.then("GreaterEqual", 0), time);
  return x.with(x.builder().add("GatherElements", {x, source.expand(x->type.dims)}, {{"dim", time_axis}}));
}

// A gather turns the tuples into row numbers, and checks them.
Values scatter_by_rows(const Term& x, const Term& indices, const Term& updates) {
  const Dims& dims = x->type.dims;
  require(indices->type.rank() > 0 && indices.size(-1) <= x->type.rank(), "the indices do not fit the data");
  const Dims indexed(dims.begin(), dims.begin() + indices.size(-1));
  const Dim width = product({dims.begin() + indices.size(-1), dims.end()});
  const Term numbers = positions(x, product(indexed)).reshape(indexed).then("GatherNd", indices);
  const Dim count = product(numbers->type.dims);
  return {x.reshape({product(indexed), width}), numbers.reshape({count, 1}).expand({count, width}),
          updates.reshape({count, width})};
}

Value* add_input(Graph& graph, const std::string& name, Type type, int64_t index) {
  Node& node = add_node(graph, "Data", name, {}, {{"index", index}});
  located(node, [&] {
    graph.set_outputs(node, {std::move(type)});
    infer_types(node);
  });
  return node.output();
}

Values add_with_subgraphs(Graph& graph, std::string_view op, const std::string& name, const Values& inputs,
                          Graph first, Graph second) {
  Node& node = add_node(graph, op, name, inputs, {});
  node.subgraphs.push_back(std::move(first));
  node.subgraphs.push_back(std::move(second));
  try {
    graph.set_outputs(node, infer_types(node));
  } catch (const Error&) {
    graph.erase(node);  // the caller may find another way
    throw;
  }
  return outputs_of(node);
}

Values unreachable(Graph& graph, const std::string& name, const Values& like) {
  Node& node = add_node(graph, "OmforgeUnreachable", name, {}, {});
  Types types;
  for (const Value* result : like) types.push_back(result->type.largest(1));
  graph.set_outputs(node, std::move(types));
  return outputs_of(node);
}

}  // namespace omforge
