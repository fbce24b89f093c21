#include "ir/dim.h"

#include <algorithm>
#include <numeric>

#include "core/base.h"
#include "support/error.h"
#include "support/text.h"

namespace omforge {
namespace {

int64_t checked_sum(int64_t a, int64_t b) {
  require(!__builtin_add_overflow(a, b, &a), "a size does not fit 64 bits");
  return a;
}

int64_t checked_product(int64_t a, int64_t b) {
  require(!__builtin_mul_overflow(a, b, &a), "a size does not fit 64 bits");
  return a;
}

}  // namespace

Dim::Dim(Terms terms) {
  std::erase_if(terms, [](const auto& term) { return term.second == 0; });
  if (terms.size() == 1 && terms.begin()->first.empty()) {
    value_ = terms.begin()->second;
  } else if (!terms.empty()) {
    terms_ = std::make_shared<const Terms>(std::move(terms));
  }
}

Dim Dim::symbol(std::string name) { return Dim(Terms{{{std::move(name)}, 1}}); }

Dim::Terms Dim::terms() const { return known() ? Terms{{{}, value_}} : *terms_; }

int64_t Dim::value() const {
  if (!known()) fail(Code::unsupported_operator, "the size {} must be fixed here", str());
  return value_;
}

std::string Dim::str() const {
  if (known()) return std::to_string(value_);
  std::string text;
  for (auto term = terms_->rbegin(); term != terms_->rend(); ++term) {
    auto [factors, coefficient] = std::pair<std::vector<std::string>, int64_t>(*term);
    if (std::abs(coefficient) != 1 || factors.empty())
      factors.insert(factors.begin(), std::to_string(std::abs(coefficient)));
    text += coefficient < 0 ? "-" : text.empty() ? "" : "+";
    text += join(factors, "*");
  }
  return text;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.known() && b.known()) return checked_sum(a.value_, b.value_);
  Dim::Terms sum = a.terms();
  for (const auto& [symbols, coefficient] : b.terms()) sum[symbols] = checked_sum(sum[symbols], coefficient);
  return Dim(std::move(sum));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.known() && b.known()) return checked_product(a.value_, b.value_);
  Dim::Terms result;
  for (const auto& [left, p] : a.terms()) {
    for (const auto& [right, q] : b.terms()) {
      std::vector<std::string> symbols;
      std::ranges::merge(left, right, std::back_inserter(symbols));
      result[symbols] = checked_sum(result[symbols], checked_product(p, q));
    }
  }
  return Dim(std::move(result));
}

Dim operator/(const Dim& a, const Dim& b) {
  require(b != 0, "a size is divided by zero");
  if (a.known() && b.known()) return floor_div(a.value_, b.value_);

  // Terms that the divisor goes into come out of the quotient.
  Dim::Terms whole;
  const Dim::Terms divisor = b.terms();
  const auto& [divisor_symbols, divisor_coefficient] = *divisor.begin();
  for (const auto& [symbols, coefficient] : a.terms()) {
    if (divisor.size() > 1 || !std::ranges::includes(symbols, divisor_symbols)) continue;
    if (!symbols.empty() && coefficient % divisor_coefficient != 0) continue;
    std::vector<std::string> rest;
    std::ranges::set_difference(symbols, divisor_symbols, std::back_inserter(rest));
    whole[rest] = floor_div(coefficient, divisor_coefficient);
  }
  Dim quotient(std::move(whole));
  const Dim rest = a - quotient * b;
  if (rest == b) return quotient + 1;
  if (rest == 0 || (rest.known() && b.known())) return quotient;
  const auto operand = [](const Dim& d) { return d.known() ? d.str() : "(" + d.str() + ")"; };
  return quotient + Dim::symbol(fmt::format("({}/{})", operand(rest), operand(b)));
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.known() || b.known()) return a.known() == b.known() && a.value_ == b.value_;
  return *a.terms_ == *b.terms_;
}

Dim product(const Dims& dims) { return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies{}); }

std::string to_string(const Dims& dims) {
  return "[" + join(dims, ",", [](const Dim& dim) { return dim.str(); }) + "]";
}

}  // namespace omforge
