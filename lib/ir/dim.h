// The size of an axis: an integer, or an expression in sizes that are not known until the model runs.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/base.h"
#include "support/error.h"

namespace omforge {

// Thrown where a number is needed and only run time will tell it. A caller may find another way.
struct NotFixed : Error {
  explicit NotFixed(std::string what);
};

// Both ends are included.
struct Bounds {
  int64_t low = INT64_MIN;
  int64_t high = INT64_MAX;

  bool operator==(const Bounds&) const = default;
};

struct Factor;

// Expressions are kept as polynomials in a normal form, so equal ones compare equal. Integers do not
// allocate.
class Dim {
 public:
  // The upper bound of an axis that has none.
  static constexpr int64_t unlimited = INT32_MAX;

  // A product of factors, in the order of their names.
  struct Monomial : std::vector<std::shared_ptr<const Factor>> {
    bool operator==(const Monomial& other) const;
    bool operator<(const Monomial& other) const;
  };
  using Terms = std::map<Monomial, int64_t>;  // with their coefficients

  Dim(int64_t value = 0) : value_(value) {}  // NOLINT(google-explicit-constructor)
  explicit Dim(Factor factor);
  // The size of some tensor's axis.
  static Dim symbol(std::string name, Bounds bounds = {0, unlimited});
  // A number that depends on the data.
  static Dim opaque(std::string name, Bounds bounds = {0, unlimited});

  bool known() const { return terms_ == nullptr; }
  // Throws NotFixed for an expression.
  int64_t value() const {
    if (!known()) throw_not_fixed();
    return value_;
  }
  Bounds bounds() const { return known() ? Bounds{value_, value_} : bounds_of_terms(); }
  bool is_opaque() const;  // in any part
  Terms terms() const;
  std::string str() const;

  // Nearly all sizes are plain numbers, so their case is inline.
  friend Dim operator+(const Dim& a, const Dim& b) {
    int64_t sum = 0;
    return a.known() && b.known() && !__builtin_add_overflow(a.value_, b.value_, &sum) ? sum : a.plus(b);
  }
  friend Dim operator*(const Dim& a, const Dim& b) {
    int64_t product = 0;
    return a.known() && b.known() && !__builtin_mul_overflow(a.value_, b.value_, &product) ? product
                                                                                           : a.times(b);
  }
  friend Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }
  friend Dim operator/(const Dim& a, const Dim& b);  // rounds down
  friend Dim operator%(const Dim& a, const Dim& b);  // has the sign of b
  friend bool operator==(const Dim& a, const Dim& b) {
    return a.terms_ == b.terms_ ? a.value_ == b.value_ : !a.known() && !b.known() && a.has_terms_of(b);
  }

 private:
  explicit Dim(Terms terms);

  [[noreturn]] void throw_not_fixed() const;
  Bounds bounds_of_terms() const;
  Dim plus(const Dim& other) const;
  Dim times(const Dim& other) const;
  bool has_terms_of(const Dim& other) const;

  int64_t value_ = 0;
  std::shared_ptr<const Terms> terms_;
};

using Dims = std::vector<Dim>;

// What a polynomial cannot say.
struct Factor {
  enum Kind { symbol, opaque, quotient, remainder, least, greatest, broadcast };

  Kind kind;
  std::string name;  // tells it from all others
  Bounds bounds;
  Dims operands;
  // Of an opaque number that is an element of a tensor: the Value::id of that, and its place there.
  int64_t holder = -1;
  int64_t index = 0;
};

// A parameter that takes numbers and Dims alike.
struct Sizes : Dims {
  using Dims::Dims;
  Sizes(Dims dims) : Dims(std::move(dims)) {}                                     // NOLINT: converts
  Sizes(const std::vector<int64_t>& sizes) : Dims(sizes.begin(), sizes.end()) {}  // NOLINT: converts
};

// The half-open range [begin, end) of an axis.
struct Span {
  Dim begin, end;

  Span(Dim first, Dim last) : begin(std::move(first)), end(std::move(last)) {}
  Span(const Range& range) : Span(range.begin, range.end) {}  // NOLINT: converts
};

// False only if the two are known to differ.
inline bool may_equal(const Dim& a, const Dim& b) { return !a.known() || !b.known() || a == b; }
// True only if that is known.
bool never_exceeds(const Dim& a, const Dim& b);

Dim least(const Dim& a, const Dim& b);
Dim greatest(const Dim& a, const Dim& b);
inline Dim clamped(const Dim& x, const Dim& low, const Dim& high) { return least(greatest(x, low), high); }
// Of two sizes that are equal unless one of them is 1: the other.
Dim stretched(const Dim& a, const Dim& b);

// For estimates: the size itself, or else its upper bound, or else a large size that is still common.
inline int64_t usual_size(const Dim& dim) {
  return dim.bounds().high < Dim::unlimited || dim.known() ? dim.bounds().high : 4096;
}

inline bool all_known(const Dims& dims) {
  bool known = true;
  for (const Dim& dim : dims) known &= dim.known();
  return known;
}
std::vector<int64_t> values_of(const Dims& dims);
Dim product(const Dims& dims);
std::string to_string(const Dims& dims);

}  // namespace omforge
