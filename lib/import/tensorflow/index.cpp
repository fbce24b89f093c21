// Operators that read, write, count or find elements by their indices.
#include <limits>

#include "import/forms.h"
#include "import/tensorflow/node.h"

namespace omforge::tensorflow {
namespace {

Term column(const Term& x) { return x.reshape({product(x->type.dims), 1}); }

Values gather(SourceNode& n) {
  const int64_t axis = n.is("GatherV2") ? axis_in(n.fixed_integer(2), n.rank()) : 0;
  const int64_t given = n.integer("batch_dims");
  const int64_t batch_axes = given < 0 ? given + n.rank(1) : given;
  if (batch_axes == 0) return {n.gather(n.input(0), n.input(1), axis)};

  // The batch is joined with the axis, and each index is moved to its own part of that.
  require(batch_axes > 0 && batch_axes <= std::min(axis, n.rank(1)), "it cannot have {} batch axes", given);
  const Dims& x = n.shape(0);
  const Dims each = part(n.shape(1), batch_axes);
  const Dim batch = product(part(x, 0, batch_axes));
  const Dim between = product(part(x, batch_axes, axis));
  const Dim after = product(part(x, axis + 1));
  const Term table = n.in(0).reshape({batch, between, x[axis], after}).transpose({1, 0, 2, 3});
  const Term places =
      n.in(1).cast(DType::i64).reshape({batch, product(each)}) + column(n.term(n.iota(batch))) * x[axis];
  const Term found = n.term(n.gather(table.reshape({between, batch * x[axis], after}), places, 1));
  return {found.transpose({1, 0, 2, 3}).reshape(joined({part(x, 0, axis), each, part(x, axis + 1)}))};
}

Values gather_nd(SourceNode& n) { return {n.add("GatherNd", n.inputs())}; }

Term scattered(const Term& x, const Term& indices, const Term& updates, Bytes reduction) {
  if (reduction == "none") return x.then("TensorScatterUpdate", indices, updates);
  const Values inputs = scatter_by_rows(x, indices, updates);
  return x.with(x.builder().add("ScatterElements", inputs, {{"reduction", std::string(reduction)}}))
      .reshape(x->type.dims);
}

Values scatter_nd(SourceNode& n) {
  return {scattered(n.filled(n.sizes_in(2), 0, n.dtype(1)), n.in(0), n.in(1), "add")};
}

Values tensor_scatter(SourceNode& n) {
  const Bytes reduction = n.is("TensorScatterUpdate") ? "none"
                          : n.is("TensorScatterMax")  ? "max"
                          : n.is("TensorScatterMin")  ? "min"
                                                      : "add";
  return {scattered(n.in(0), n.in(1), n.is("TensorScatterSub") ? -n.in(2) : n.in(2), reduction)};
}

Values sparse_to_dense(SourceNode& n) {
  const Term places = n.rank(0) == 2 ? n.in(0) : column(n.in(0));
  return {scattered(n.in(3).expand(n.sizes_in(1)), places, n.in(2).expand({places.dim(0)}), "none")};
}

Values invert_permutation(SourceNode& n) {
  return {scattered(n.in(0), column(n.in(0)), n.term(n.iota(n.in(0).dim(0))).cast(n.dtype()), "none")};
}

// Rows with a negative number go to a spare segment.
Term segments(SourceNode& n, const Term& rows, const Term& numbers, const Dim& count, Bytes reduction = "add",
              double if_empty = 0) {
  require(!never_exceeds(count, -1), "it cannot have {} segments", count.str());
  const Dims row = part(rows->type.dims, numbers->type.rank());
  const Term places = column(numbers).then("Maximum", -1) + 1;
  return scattered(n.filled(joined({{count + 1}, row}), if_empty, rows->type.dtype), places,
                   rows.reshape(joined({{places.dim(0)}, row})), reduction)
      .slice(0, {1, count + 1});
}

// An integer type's own limit results when this is converted to it.
double largest_of(DType dtype) {
  switch (dtype) {
    case DType::f16: return 65504;
    case DType::bf16: return 0x1.fep127;
    case DType::f32: return std::numeric_limits<float>::max();
    default: return std::numeric_limits<double>::max();
  }
}

Values unsorted_segments(SourceNode& n) {
  const auto by = [&](Bytes reduction, double if_empty) {
    return Values{segments(n, n.in(0), n.in(1), n.size_in(2), reduction, if_empty)};
  };
  if (n.is("UnsortedSegmentMax")) return by("max", -largest_of(n.dtype()));
  if (n.is("UnsortedSegmentMin")) return by("min", largest_of(n.dtype()));
  return n.is("UnsortedSegmentProd") ? by("mul", 1) : by("add", 0);
}

// One more than the largest of the numbers.
Dim count_of(SourceNode& n, const Term& numbers) {
  return greatest(
      known_dims(*n.term(n.pad(column(numbers) + 1, {1, 0, 0, 0})).reduce("Max", {0, 1}, false))[0], 0);
}

// The sparse forms gather their rows first.
Values sorted_segments(SourceNode& n) {
  const Bytes op = n.def().op;
  const bool gathers = op.starts_with("Sparse");
  const Term rows = gathers ? n.term(n.gather(n.input(0), n.input(1), 0)) : n.in(0);
  const Term numbers = n.in(gathers ? 2 : 1);
  const Dim count = op.ends_with("WithNumSegments") ? n.size_in(3) : count_of(n, numbers);
  const Term sums = segments(n, rows, numbers, count);
  if (op.find("Sum") != Bytes::npos) return {sums};
  Dims dims(sums->type.rank(), 1);
  dims[0] = sums.dim(0);
  const Term ones = n.filled(numbers->type.dims, 1, n.dtype());
  const Term sizes = segments(n, ones, numbers, count).then("Maximum", 1).reshape(dims);
  return {sums / (op.find("Mean") != Bytes::npos ? sizes : sizes.then("Sqrt"))};
}

// A sparse matrix, as its places, values and shape, times a dense one.
Values sparse_product(SourceNode& n) {
  const int64_t row = n.flag("adjoint_a") ? 1 : 0;
  n.need_rank(0, 2);
  require(n.shape(2) == Dims{2}, "the sparse tensor must be a matrix");
  const auto along = [&](int64_t axis) {
    return n.in(0).slice(1, {axis, axis + 1}).reshape({n.in(0).dim(0)});
  };
  const Term dense = n.flag("adjoint_b") ? n.in(3).transposed() : n.in(3);
  const Term terms = n.term(n.gather(dense, along(1 - row), 0)) * column(n.in(1));
  return {segments(n, terms, along(row), n.sizes_in(2)[row])};
}

Values where(SourceNode& n) { return {n.add("NonZero", {n.input()})}; }

Term places_of(const Term& truths) {
  const Term rows = truths.then("NonZero");
  return rows.reshape({rows.dim(0)});
}

// With the axes that `numbers` spans joined into one.
Term as_rows(const Term& x, const Term& numbers) {
  return x.reshape(joined({{product(numbers->type.dims)}, part(x->type.dims, numbers->type.rank())}));
}

Values partition(SourceNode& n) {
  const int64_t count = n.integer("num_partitions");
  support(count <= most_instructions, "{} partitions are too many", count);
  const Term numbers = as_rows(n.in(1), n.in(1));
  Values parts;
  for (int64_t number = 0; number < count; ++number)
    parts.push_back(n.gather(as_rows(n.in(0), n.in(1)), places_of(numbers.then("Equal", number)), 0));
  return parts;
}

// A sharded embedding stitches by all the parts of one partitioned range. Then the length of the result does
// not depend on the data.
Dim stitched_length(SourceNode& n, const Term& places) {
  const auto count = static_cast<int32_t>(n.inputs().size() / 2);
  std::optional<SourceNode> whole = n.producer(0, {"DynamicPartition"});
  bool has_all_parts = whole && whole->integer("num_partitions") == count;
  for (int32_t i = 0; i < count && has_all_parts; ++i) has_all_parts = n.edge(i) == Edge{n.edge(0).node, i};
  if (!has_all_parts) return count_of(n, places);
  const std::optional<SourceNode> range = whole->producer(0, {"Range"});
  if (range && range->size_in(0) == 0 && range->size_in(2) == 1) return product(whole->shape());
  return count_of(n, whole->in(0));
}

// The first half of the inputs say where the rows of the second half go.
Values stitch(SourceNode& n) {
  const size_t count = n.inputs().size() / 2;
  Values places, rows;
  for (size_t i = 0; i < count; ++i) {
    places.push_back(column(n.in(i)));
    rows.push_back(as_rows(n.in(count + i), n.in(i)));
  }
  const Term where = n.term(n.concat(places, 0));
  const Term what = n.term(n.concat(rows, 0));
  const Dims dims = joined({{stitched_length(n, where)}, part(what->type.dims, 1)});
  return {scattered(n.filled(dims, 0, what->type.dtype), where, what, "none")};
}

// Every pair is compared, which suits the short lists of an embedding's look-up.
Values unique(SourceNode& n) {
  n.need_rank(0, 1);
  const Term x = n.in(0);
  const DType dtype = n.type("out_idx", DType::i32);
  if (x.dim(0) == 0) return {x, x.cast(dtype)};
  const Term first = column(x).then("Equal", x).cast(DType::i32).then("ArgMaxV2", n.scalar(1, DType::i64));
  const Term is_new = first.then("Equal", n.iota(x.dim(0)));
  Value* const numbers = n.add("CumsumD", {is_new.cast(dtype)}, {{"exclusive", true}});
  return {n.gather(x, places_of(is_new), 0), n.gather(numbers, first, 0)};
}

Term count_along_last(const Term& truths, DType dtype) {
  return truths.cast(dtype).reduce("Sum", {truths->type.rank() - 1}, false);
}

Values list_difference(SourceNode& n) {
  const Term matches = count_along_last(column(n.in(0)).then("Equal", n.input(1)), DType::i32);
  const Term places = places_of(matches.then("Equal", 0));
  return {n.gather(n.input(), places, 0), places.cast(n.type("out_idx", DType::i32))};
}

Values bucketize(SourceNode& n) {
  Value* const limits = n.constant(Weight::list(n.def().attribute("boundaries").floats));
  const Term x =
      n.in(0).cast(n.dtype() == DType::f32 ? DType::f32 : DType::f64).reshape(joined({n.shape(), {1}}));
  return {count_along_last(x.then("GreaterEqual", n.cast(limits, x->type.dtype)), DType::i32)};
}

Values search_sorted(SourceNode& n) {
  n.need_rank(0, 2);
  const Term sorted = n.in(0).reshape({n.shape()[0], 1, n.shape()[1]});
  const Term before = sorted.then(n.is("LowerBound") ? "Less" : "LessEqual",
                                  n.reshape(n.input(1), joined({n.shape(1), {1}})));
  return {count_along_last(before, n.type("out_type", DType::i32))};
}

Values top_k(SourceNode& n) {
  const Values top = n.add_multiple("TopK", {n.input(), n.cast(n.input(1), DType::i32)});
  return {top[0], n.cast(top[1], n.type("index_type", DType::i32))};
}

Values in_top_k(SourceNode& n) {
  Value* const own = n.add("GatherElements", {n.input(0), column(n.in(1))}, {{"dim", 1}});
  return {count_along_last(n.in(0).then("Greater", own), n.dtype(2)).then("Less", n.input(2))};
}

Values one_hot(SourceNode& n) {
  return {n.in(2).where(hot_places(n.in(0), n.size_in(1), n.integer("axis", -1)), n.input(3))};
}

Values band(SourceNode& n) {
  const Term offsets = diagonals(n, n.in(0).dim(-2), n.in(0).dim(-1));
  const auto within = [&](const Term& distance, size_t slot) {
    const Term limit = n.in(slot).cast(DType::i64);
    return distance.then("LessEqual", limit).then("LogicalOr", limit.then("Less", 0));
  };
  return {n.in(0).where(within(-offsets, 1).then("LogicalAnd", within(offsets, 2)), 0)};
}

Term on_diagonal(SourceNode& n, const Dim& rows, const Dim& columns, size_t offset_slot) {
  support(n.inputs().size() <= offset_slot || n.fixed(offset_slot).ints() == Ints{0},
          "only the main diagonal is supported");
  return diagonals(n, rows, columns).then("Equal", 0);
}

Values diagonal_matrix(SourceNode& n) {
  const Dim size = n.in(0).dim(-1);
  const bool has_settings = n.inputs().size() > 1;
  for (const size_t slot : {2, 3})
    support(!has_settings || n.size_in(slot) == -1 || n.size_in(slot) == size, "the matrix must be square");
  const Term rows = n.in(0).reshape(joined({n.shape(), {1}}));
  return {rows.where(on_diagonal(n, size, size, 1), has_settings ? n.input(4) : n.scalar(0, n.dtype()))};
}

Values diagonal_part(SourceNode& n) {
  const Term x = n.in(0);
  const Term sums = x.where(on_diagonal(n, x.dim(-2), x.dim(-1), 1), 0).reduce("Sum", {n.rank() - 1}, false);
  return {sums.slice(-1, {0, least(x.dim(-2), x.dim(-1))})};
}

Values set_diagonal(SourceNode& n) {
  const Term x = n.in(0);
  Dims pads(2 * n.rank(), 0);
  require(n.rank() >= 2, "it needs a matrix");
  pads.end()[-3] = x.dim(-2) - n.in(1).dim(-1);
  const Term rows = n.term(n.pad(n.reshape(n.input(1), joined({n.shape(1), {1}})), pads));
  return {rows.where(on_diagonal(n, x.dim(-2), x.dim(-1), 2), x)};
}

constexpr Importer importers[] = {
    {"Bucketize", bucketize},
    {"DynamicPartition", partition},
    {"DynamicStitch", stitch},
    {"Gather", gather},
    {"GatherNd", gather_nd},
    {"GatherV2", gather},
    {"InTopKV2", in_top_k},
    {"InvertPermutation", invert_permutation},
    {"ListDiff", list_difference, "out idx"},
    {"LowerBound", search_sorted},
    {"MatrixBandPart", band},
    {"MatrixDiag", diagonal_matrix},
    {"MatrixDiagPart", diagonal_part},
    {"MatrixDiagPartV3", diagonal_part},
    {"MatrixDiagV3", diagonal_matrix},
    {"MatrixSetDiag", set_diagonal},
    {"MatrixSetDiagV3", set_diagonal},
    {"OneHot", one_hot},
    {"ParallelDynamicStitch", stitch},
    {"ScatterNd", scatter_nd},
    {"SegmentMean", sorted_segments},
    {"SegmentSum", sorted_segments},
    {"SparseSegmentMean", sorted_segments},
    {"SparseSegmentMeanWithNumSegments", sorted_segments},
    {"SparseSegmentSqrtN", sorted_segments},
    {"SparseSegmentSqrtNWithNumSegments", sorted_segments},
    {"SparseSegmentSum", sorted_segments},
    {"SparseSegmentSumWithNumSegments", sorted_segments},
    {"SparseTensorDenseMatMul", sparse_product},
    {"SparseToDense", sparse_to_dense},
    {"TensorScatterAdd", tensor_scatter},
    {"TensorScatterMax", tensor_scatter},
    {"TensorScatterMin", tensor_scatter},
    {"TensorScatterSub", tensor_scatter},
    {"TensorScatterUpdate", tensor_scatter},
    {"TopKV2", top_k, "values indices"},
    {"Unique", unique, "y idx"},
    {"UnsortedSegmentMax", unsorted_segments},
    {"UnsortedSegmentMin", unsorted_segments},
    {"UnsortedSegmentProd", unsorted_segments},
    {"UnsortedSegmentSum", unsorted_segments},
    {"UpperBound", search_sorted},
    {"Where", where},
};

}  // namespace

std::span<const Importer> index_importers() { return importers; }

}  // namespace omforge::tensorflow
