// The size of an axis: an integer, or an expression in sizes that are not known yet.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace omforge {

// Expressions are kept as polynomials in a normal form, so equal ones compare equal. Integers do not
// allocate.
class Dim {
 public:
  Dim(int64_t value = 0) : value_(value) {}  // NOLINT(google-explicit-constructor)
  static Dim symbol(std::string name);

  bool known() const { return terms_ == nullptr; }
  int64_t value() const;  // refuses an expression
  std::string str() const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }
  friend Dim operator/(const Dim& a, const Dim& b);  // rounds down
  friend bool operator==(const Dim& a, const Dim& b);

 private:
  // The coefficient of each product of symbols. A quotient that does not work out is a symbol of its own.
  using Terms = std::map<std::vector<std::string>, int64_t>;

  explicit Dim(Terms terms);
  Terms terms() const;

  int64_t value_ = 0;
  std::shared_ptr<const Terms> terms_;
};

using Dims = std::vector<Dim>;

// False only if the two are known to differ.
inline bool may_equal(const Dim& a, const Dim& b) { return !a.known() || !b.known() || a == b; }

Dim product(const Dims& dims);
std::string to_string(const Dims& dims);

}  // namespace omforge
