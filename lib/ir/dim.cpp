#include "ir/dim.h"

#include <algorithm>

#include "support/text.h"

namespace omforge {
namespace {

// Expressions can double with each layer. Past these limits only their bounds are kept.
constexpr size_t longest_name = 400;
constexpr size_t most_terms = 32;

constexpr auto name_of = [](const std::shared_ptr<const Factor>& factor) -> const std::string& {
  return factor->name;
};

int64_t checked_sum(int64_t a, int64_t b) {
  require(!__builtin_add_overflow(a, b, &a), "a size does not fit 64 bits");
  return a;
}

int64_t checked_product(int64_t a, int64_t b) {
  require(!__builtin_mul_overflow(a, b, &a), "a size does not fit 64 bits");
  return a;
}

int64_t saturated(__int128_t value) {
  return static_cast<int64_t>(std::clamp<__int128_t>(value, INT64_MIN, INT64_MAX));
}

Bounds sum_of(const Bounds& a, const Bounds& b) {
  return {a.low == INT64_MIN || b.low == INT64_MIN ? INT64_MIN : saturated(__int128_t{a.low} + b.low),
          a.high == INT64_MAX || b.high == INT64_MAX ? INT64_MAX : saturated(__int128_t{a.high} + b.high)};
}

Bounds product_of(const Bounds& a, const Bounds& b) {
  const auto times = [](int64_t x, int64_t y) { return saturated(__int128_t{x} * y); };
  const auto [low, high] =
      std::minmax({times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return {low, high};
}

Bounds quotient_of(const Bounds& a, const Bounds& b) {
  if (b.low < 0 || b.high == 0) return {};
  const int64_t smallest = std::max<int64_t>(b.low, 1);  // dividing by zero gives no result at all
  return {floor_div(a.low, a.low < 0 ? smallest : b.high), floor_div(a.high, a.high < 0 ? b.high : smallest)};
}

Dim forgotten(const std::string& text, const Bounds& bounds) {
  return Dim::opaque(fmt::format("?{:x}", std::hash<std::string>{}(text)), bounds);
}

Dim compound(Factor::Kind kind, std::string name, const Bounds& bounds, Dims operands) {
  if (bounds.low == bounds.high) return bounds.low;
  if (name.size() > longest_name) return forgotten(name, bounds);
  return Dim(Factor{kind, std::move(name), bounds, std::move(operands)});
}

Dim infix(Factor::Kind kind, const Dim& a, char sign, const Dim& b, const Bounds& bounds) {
  const auto operand = [](const Dim& d) { return d.known() ? d.str() : "(" + d.str() + ")"; };
  return compound(kind, fmt::format("({}{}{})", operand(a), sign, operand(b)), bounds, {a, b});
}

// For functions that mind neither the order of their operands, nor repeats, nor nesting.
Dim of_set(Factor::Kind kind, std::string_view function, const Dim& a, const Dim& b, const Bounds& bounds) {
  std::map<std::string, Dim> members;
  for (const Dim& operand : {a, b}) {
    const auto [factors, coefficient] = *operand.terms().rbegin();
    const bool nested = factors.size() == 1 && factors[0]->kind == kind && operand == Dim(*factors[0]);
    for (const Dim& member : nested ? factors[0]->operands : Dims{operand}) members[member.str()] = member;
  }
  Dims operands;
  for (const auto& [name, member] : members) operands.push_back(member);
  const std::string list = join(members, ",", [](const auto& member) { return member.first; });
  return compound(kind, fmt::format("{}({})", function, list), bounds, std::move(operands));
}

}  // namespace

NotFixed::NotFixed(std::string what)
    : Error(
          Code::unsupported_operator, std::move(what),
          "give fixed sizes in --input_shape, or gears with --dynamic_dims; if the size depends on the data, "
          "end the model before this node with --out_nodes") {}

bool Dim::Monomial::operator==(const Monomial& other) const {
  return std::ranges::equal(*this, other, {}, name_of, name_of);
}

bool Dim::Monomial::operator<(const Monomial& other) const {
  return std::ranges::lexicographical_compare(*this, other, {}, name_of, name_of);
}

Dim::Dim(Terms terms) {
  std::erase_if(terms, [](const auto& term) { return term.second == 0; });
  if (terms.size() == 1 && terms.begin()->first.empty()) {
    value_ = terms.begin()->second;
  } else if (!terms.empty()) {
    terms_ = std::make_shared<const Terms>(std::move(terms));
    const auto is_long = [](const auto& term) { return term.first.size() > most_terms; };
    if (terms_->size() > most_terms || std::ranges::any_of(*terms_, is_long))
      *this = forgotten(str(), bounds());
  }
}

Dim::Dim(Factor factor) : Dim(Terms{{Monomial{{std::make_shared<const Factor>(std::move(factor))}}, 1}}) {}

Dim Dim::symbol(std::string name, Bounds bounds) {
  return compound(Factor::symbol, std::move(name), bounds, {});
}
Dim Dim::opaque(std::string name, Bounds bounds) {
  return compound(Factor::opaque, std::move(name), bounds, {});
}

Dim::Terms Dim::terms() const { return known() ? Terms{{{}, value_}} : *terms_; }

void Dim::throw_not_fixed() const { throw NotFixed(fmt::format("the size {} must be fixed here", str())); }

Bounds Dim::bounds_of_terms() const {
  Bounds total{0, 0};
  for (const auto& [factors, coefficient] : *terms_) {
    Bounds term{coefficient, coefficient};
    for (const auto& factor : factors) term = product_of(term, factor->bounds);
    total = sum_of(total, term);
  }
  return total;
}

bool Dim::is_opaque() const {
  const auto hides = [](const auto& factor) {
    return factor->kind == Factor::opaque || std::ranges::any_of(factor->operands, &Dim::is_opaque);
  };
  return !known() && std::ranges::any_of(
                         *terms_, [&](const auto& term) { return std::ranges::any_of(term.first, hides); });
}

std::string Dim::str() const {
  if (known()) return std::to_string(value_);
  std::string text;
  for (auto term = terms_->rbegin(); term != terms_->rend(); ++term) {
    const auto& [factors, coefficient] = *term;
    const std::string number = std::to_string(coefficient).substr(coefficient < 0 ? 1 : 0);
    text += coefficient < 0 ? "-" : text.empty() ? "" : "+";
    text += factors.empty() ? number : (number == "1" ? "" : number + "*") + join(factors, "*", name_of);
  }
  return text;
}

Dim Dim::plus(const Dim& other) const {
  if (other == 0) return *this;
  Terms sum = terms();
  for (const auto& [factors, coefficient] : other.terms())
    sum[factors] = checked_sum(sum[factors], coefficient);
  return Dim(std::move(sum));
}

Dim Dim::times(const Dim& other) const {
  if (*this == 1 || other == 1) return other == 1 ? *this : other;
  Terms result;
  const Terms others = other.terms();
  for (const auto& [left, p] : terms()) {
    for (const auto& [right, q] : others) {
      Monomial factors;
      std::ranges::merge(left, right, std::back_inserter(factors), {}, name_of, name_of);
      result[factors] = checked_sum(result[factors], checked_product(p, q));
    }
  }
  return Dim(std::move(result));
}

Dim operator/(const Dim& a, const Dim& b) {
  require(b != 0, "a size is divided by zero");
  if (b == -1) return 0 - a;
  if (a.known() && b.known()) return floor_div(a.value_, b.value_);

  // Terms that the divisor goes into come out of the quotient.
  Dim::Terms whole;
  const Dim::Terms divisor = b.terms();
  const auto& [divisor_factors, divisor_coefficient] = *divisor.rbegin();
  for (const auto& [factors, coefficient] : a.terms()) {
    if (!std::ranges::includes(factors, divisor_factors, {}, name_of, name_of)) continue;
    if (!factors.empty() && coefficient % divisor_coefficient != 0) continue;
    Dim::Monomial rest;
    std::ranges::set_difference(factors, divisor_factors, std::back_inserter(rest), {}, name_of, name_of);
    whole[rest] = floor_div(coefficient, divisor_coefficient);
  }
  Dim quotient(std::move(whole));
  Dim rest = a - quotient * b;
  if (rest == 0 || (rest.known() && b.known())) return quotient;
  if (divisor.size() > 1) std::tie(quotient, rest) = std::pair(Dim(0), a);
  return quotient + infix(Factor::quotient, rest, '/', b, quotient_of(rest.bounds(), b.bounds()));
}

Dim operator%(const Dim& a, const Dim& b) {
  Dim rest = a - a / b * b;
  if (rest.known()) return rest;
  const Bounds divisor = b.bounds();
  return infix(Factor::remainder, a, '%', b, divisor.low >= 0 ? Bounds{0, divisor.high - 1} : Bounds{});
}

bool Dim::has_terms_of(const Dim& other) const { return *terms_ == *other.terms_; }

bool never_exceeds(const Dim& a, const Dim& b) {
  if (a.bounds().high <= b.bounds().low) return true;
  return !a.known() && !b.known() && (b - a).bounds().low >= 0;
}

Dim least(const Dim& a, const Dim& b) {
  if (never_exceeds(a, b)) return a;
  if (never_exceeds(b, a)) return b;
  const Bounds x = a.bounds(), y = b.bounds();
  return of_set(Factor::least, "min", a, b, {std::min(x.low, y.low), std::min(x.high, y.high)});
}

Dim greatest(const Dim& a, const Dim& b) {
  if (never_exceeds(b, a)) return a;
  if (never_exceeds(a, b)) return b;
  const Bounds x = a.bounds(), y = b.bounds();
  return of_set(Factor::greatest, "max", a, b, {std::max(x.low, y.low), std::max(x.high, y.high)});
}

Dim stretched(const Dim& a, const Dim& b) {
  if (a == 1 || b == 1) return a == 1 ? b : a;
  if (a.known() || a == b) return a;
  if (b.known()) return b;
  const Bounds x = a.bounds(), y = b.bounds();
  if (x.low > 1 || y.low > 1) return x.low > 1 ? a : b;
  return of_set(Factor::broadcast, "broadcast", a, b, {std::min(x.low, y.low), std::max(x.high, y.high)});
}

std::vector<int64_t> values_of(const Dims& dims) {
  std::vector<int64_t> values(dims.size());
  for (size_t axis = 0; axis < dims.size(); ++axis) values[axis] = dims[axis].value();
  return values;
}

Dim product(const Dims& dims) {
  int64_t number = 1;
  Dim rest = 1;  // what is not a number, or would overflow it
  for (const Dim& dim : dims) {
    if (int64_t next = 0; dim.known() && !__builtin_mul_overflow(number, dim.value(), &next))
      number = next;
    else
      rest = rest * dim;
  }
  return rest * number;
}

std::string to_string(const Dims& dims) {
  return "[" + join(dims, ",", [](const Dim& dim) { return dim.str(); }) + "]";
}

}  // namespace omforge
