// Matrix products, and the determinant.
#include "import/forms.h"
#include "import/onnx/node.h"

namespace omforge::onnx {
namespace {

// The cube takes no float64, and of the integers only int8, as the vendor's quantiser leaves it.
bool suits_cube(DType dtype) { return dtype == DType::i8 || (is_float(dtype) && dtype != DType::f64); }

// A vector counts as a matrix of one row on the left, and of one column on the right.
// On int8, the quantised operators add the vendor's bias and offsets: see integer_product().
Values matmul(SourceNode& n) {
  Value* const left = n.rank(0) == 1 ? n.reshape(n.input(0), {1, n.shape(0)[0]}) : n.input(0);
  Value* const right = n.rank(1) == 1 ? n.reshape(n.input(1), {n.shape(1)[0], 1}) : n.input(1);
  const std::string_view op = n.rank(0) <= 2 && n.rank(1) <= 2 ? "MatMulV2" : "BatchMatMulV2";
  Value* const product = suits_cube(n.dtype())
                             ? n.add(op, {left, right, n.optional_input(2), n.optional_input(3)},
                                     {{"offset_x", n.integer("offset_x", 0)}})
                             : product_by_elements(n.term(left), n.term(right));
  Dims sizes = product->type.dims;
  if (n.rank(0) == 1) sizes.erase(sizes.end() - 2);
  if (n.rank(1) == 1) sizes.pop_back();
  return {n.reshape(product, sizes)};
}

Values gemm(SourceNode& n) {
  n.need_rank(1, 2);
  const auto factor = [&](size_t slot, Bytes flag) {
    return n.flag(flag) ? n.in(slot).transposed() : n.in(slot);
  };
  Value* product = nullptr;
  if (suits_cube(n.dtype()) && n.rank() == 2) {
    product = n.add("MatMulV2", {n.input(0), n.input(1)},
                    {{"transpose_x1", n.flag("transA")}, {"transpose_x2", n.flag("transB")}});
  } else {
    const Term left = factor(0, "transA");
    product = n.matmul(left, factor(1, "transB"));
  }
  const Term y = times(n.term(product), n.real("alpha", 1));
  if (n.optional_input(2) == nullptr || n.real("beta", 1) == 0) return {y};
  return {y + times(n.in(2), n.real("beta", 1))};
}

// Every row goes through every group, which takes far less memory than a matrix for each choice would.
Values grouped_matmul(SourceNode& n) {
  n.need_rank(0, 2);
  n.need_rank(1, 3);
  n.need_rank(2, 2);
  const Term all =
      n.matmul(n.input(), n.flag("transB") ? n.in(1).transposed() : n.in(1)).transpose({1, 0, 2});
  Ints sizes = n.sizes(2);
  sizes.push_back(1);
  const Term choices = n.in(2).reshape(sizes);
  sizes.back() = all.size(-1);
  const Term y = n.term(n.add("GatherElements", {all, choices.expand(sizes)}, {{"dim", 1}}));
  return {n.optional_input(3) != nullptr ? y + n.gather(n.input(3), n.input(2), 0) : y};
}

// Gaussian elimination with row swaps. Each round leaves a matrix that is smaller by one.
Values determinant(SourceNode& n) {
  const Ints sizes = n.sizes();
  require(n.rank() >= 2 && sizes.back() == sizes.end()[-2], "it needs square matrices");
  support(sizes.back() <= 1024, "a matrix of {} rows is too large for a determinant", sizes.back());
  const Ints batch(sizes.begin(), sizes.end() - 2);
  const int64_t count = element_count(batch);
  Term a = n.in(0).cast(DType::f64).reshape({count, sizes.back(), sizes.back()});
  Term result = n.term(n.scalar(1, DType::f64)).expand({count, 1, 1});
  for (int64_t left = sizes.back(); left > 0; --left) {
    const Term best =
        a.slice(2, {0, 1}).then("Abs").then("ArgMaxV2", n.scalar(1, DType::i64)).reshape({count, 1, 1});
    const Term row = n.term(n.add("GatherElements", {a, best.expand({count, 1, left})}, {{"dim", 1}}));
    const Term pivot = row.slice(2, {0, 1});
    result = result * (-pivot).where(best.then("NotEqual", 0), pivot);
    const Term first = a.slice(1, {0, 1});
    const Term rest = first.where(best.then("Equal", n.positions(left, 1)), a).slice(1, {1, left});
    const Term divisor = pivot.where(pivot.then("NotEqual", 0), 1);
    const Term factors = rest.slice(2, {0, 1}) / divisor;
    a = (rest - factors * row).slice(2, {1, left});
  }
  return {result.reshape(batch).cast(n.dtype())};
}

constexpr Importer importers[] = {
    {"Det", determinant},
    {"Gemm", gemm},
    {"GroupedMatMul", grouped_matmul},
    {"MatMul", matmul},
};

}  // namespace

std::span<const Importer> product_importers() { return importers; }

}  // namespace omforge::onnx
