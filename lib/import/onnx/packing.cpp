// Pack and Unpack: small codes, in groups that count as one number, laid bit by bit into words.
#include <bit>

#include "import/onnx/node.h"

namespace omforge::onnx {
namespace {

struct Packing {
  int64_t radix = 0, group = 1;
  int64_t group_bits = 0;

  explicit Packing(const SourceNode& n) {
    const bool by_bits = n.attribute("bits") != nullptr;
    require(!by_bits || (n.integer("bits") >= 1 && n.integer("bits") <= 8), "a code has 1 to 8 bits");
    radix = by_bits ? int64_t{1} << n.integer("bits") : n.integer("radix");
    if (!by_bits) group = n.integer("group_size");
    require(radix >= 2 && radix <= 256 && group >= 1, "cannot pack groups of {} codes below {}", group,
            radix);
    int64_t range = 1;
    for (int64_t i = 0; i < group; ++i)
      require(!__builtin_mul_overflow(range, radix, &range), "a group does not fit 63 bits");
    group_bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(range - 1)));
  }
};

// These work on int64 rows. The least significant digit comes first.
Value* powers(SourceNode& n, int64_t radix, int64_t count) {
  return n.term(n.ints({radix})).then("Pow", n.positions(count));
}

Term to_digits(SourceNode& n, Term rows, int64_t radix, int64_t each) {
  const Term digits =
      (rows.reshape({rows.size(0), rows.size(1), 1}) / powers(n, radix, each)).then("Mod", radix);
  return digits.reshape({rows.size(0), rows.size(1) * each});
}

Term from_digits(SourceNode& n, Term rows, int64_t radix, int64_t each) {
  const int64_t count = ceil_div(rows.size(1), each);
  const Term padded = n.term(n.pad(rows, {0, 0, 0, count * each - rows.size(1)}));
  return (padded.reshape({rows.size(0), count, each}) * powers(n, radix, each)).reduce("Sum", {2}, false);
}

// Does some work on the lines along the node's axis, as the rows of a matrix.
template <class Work>
Values by_rows(SourceNode& n, DType result, const Work& work) {
  const int64_t axis = n.axis(-1);
  Ints sizes = n.sizes();
  const Extents extents = around_axis(sizes, axis);
  const Term lines = n.in(0).cast(DType::i64).reshape({extents.outer, extents.length, extents.inner});
  const Term rows = work(lines.transposed().reshape({extents.outer * extents.inner, extents.length}));
  sizes[axis] = rows.size(1);
  return {rows.reshape({extents.outer, extents.inner, sizes[axis]}).transposed().reshape(sizes).cast(result)};
}

Values pack(SourceNode& n) {
  const Packing packing(n);
  const DType word = dtype_from(n.integer("output_type", 2));
  return by_rows(n, word, [&](Term codes) {
    const Term groups = from_digits(n, codes, packing.radix, packing.group);
    return from_digits(n, to_digits(n, groups, 2, packing.group_bits), 2, 8 * size_of(word));
  });
}

Values unpack(SourceNode& n) {
  const Packing packing(n);
  const auto count = truncate<int64_t>(n.fixed_scalar(1));
  return by_rows(n, DType::u8, [&](Term words) {
    const Term groups = from_digits(n, to_digits(n, words, 2, 8 * size_of(n.dtype())), 2, packing.group_bits);
    const Term codes = to_digits(n, groups, packing.radix, packing.group);
    require(count >= 0 && count <= codes.size(1), "the words do not hold {} codes", count);
    return codes.slice(1, {0, count});
  });
}

constexpr Importer importers[] = {{"Pack", pack}, {"Unpack", unpack}};

}  // namespace

std::span<const Importer> packing_importers() { return importers; }

}  // namespace omforge::onnx
