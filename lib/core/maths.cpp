#include "core/maths.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numbers>

namespace omforge::maths {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

// A polynomial whose coefficient of x^i is term(i).
template <int Terms>
struct Series {
  std::array<double, Terms> coefficients;

  template <class Term>
  constexpr explicit Series(Term term) {
    for (int i = 0; i < Terms; ++i) coefficients[i] = term(i);
  }

  // Even and odd terms are summed apart, which halves the chain of dependent operations.
  double operator()(double x) const {
    static_assert(Terms % 2 == 0);
    double even = 0;
    double odd = 0;
    for (int i = Terms - 2; i >= 0; i -= 2) {
      even = even * (x * x) + coefficients[i];
      odd = odd * (x * x) + coefficients[i + 1];
    }
    return even + odd * x;
  }
};

constexpr double factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }

constexpr Series<12> expm1_series([](int i) { return 1 / factorial(i + 1); });
constexpr Series<12> odd_reciprocals([](int i) { return 1.0 / (2 * i + 1); });
constexpr Series<8> sin_series([](int i) { return 1 / factorial(2 * i + 1); });
constexpr Series<10> cos_series([](int i) { return 1 / factorial(2 * i); });
constexpr Series<12> erf_series([](int i) { return 1 / (factorial(i) * (2 * i + 1)); });

double power_of_two(int64_t n) { return std::bit_cast<double>((n + 1023) << 52); }

// sin(x + quarter_turns * pi / 2)
double shifted_sin(double x, int quarter_turns) {
  if (!(abs(x) < 0x1p62)) return abs(x) < infinity ? 0 : nan;
  const double turns = round_to_even(x * (2 / pi));
  // Pi / 2 in three parts, of which the first two have few enough bits to multiply exactly.
  const double r = x - turns * 0x1.921fb4p0 - turns * 0x1.4442dp-24 - turns * 0x1.8469898cc517p-48;
  const int64_t quadrant = static_cast<int64_t>(turns) + quarter_turns;
  const double size = (quadrant & 1) != 0 ? cos_series(-r * r) : r * sin_series(-r * r);
  return std::clamp((quadrant & 2) != 0 ? -size : size, -1.0, 1.0);
}

}  // namespace

double exp(double x) {
  if (not_a_number(x)) return x;
  x = std::clamp(x, -750.0, 710.0);
  const auto n = static_cast<int64_t>(x * (1 / ln2) + with_sign(0.5, x));
  const double r =
      x - static_cast<double>(n) * 0x1.62e42feep-1 - static_cast<double>(n) * 0x1.a39ef35793c76p-33;
  return (1 + r * expm1_series(r)) * power_of_two(n / 2) * power_of_two(n - n / 2);
}

double expm1(double x) { return abs(x) < 0.35 ? x * expm1_series(x) : exp(x) - 1; }

double log(double x) {
  if (!(x > 0)) return x == 0 ? -infinity : nan;
  if (x == infinity) return x;
  if (x < 0x1p-1022) return log(x * 0x1p64) - 64 * ln2;
  // x = m * 2^n with m between the square roots of 1/2 and 2.
  const auto bits = std::bit_cast<int64_t>(x);
  const int64_t n = (bits - std::bit_cast<int64_t>(std::numbers::sqrt2 / 2)) >> 52;
  const auto m = std::bit_cast<double>(bits - (n << 52));
  const double s = (m - 1) / (m + 1);
  return static_cast<double>(n) * ln2 + 2 * s * odd_reciprocals(s * s);
}

double log1p(double x) {
  const double rounded = 1 + x;
  if (rounded == 1 || rounded == infinity) return x;
  return log(rounded) * (x / (rounded - 1));  // the quotient undoes the rounding
}

double pow(double base, double exponent) {
  const bool whole = floor(exponent) == exponent;
  if (whole && abs(exponent) <= 64) {
    double result = 1;
    for (auto n = static_cast<int>(abs(exponent)); n > 0; n /= 2, base *= base) {
      if (n % 2 == 1) result *= base;
    }
    return exponent < 0 ? 1 / result : result;
  }
  if (base < 0 && base > -infinity && !whole) return nan;
  if (exponent == 0.5) return sqrt(abs(base));
  const double size = abs(base) == 1 ? 1 : exp(exponent * log(abs(base)));
  return whole && floor(exponent / 2) != exponent / 2 ? with_sign(size, base) : size;
}

double fmod(double x, double y) {
  if (y == 0 || not_a_number(y) || !(abs(x) < infinity)) return nan;
  // Long division, in which every subtraction is exact.
  double rest = abs(x);
  double multiple = abs(y);
  while (multiple * 2 <= rest) multiple *= 2;
  for (; rest >= abs(y); multiple /= 2) {
    if (rest >= multiple) rest -= multiple;
  }
  return with_sign(rest, x);
}

double tanh(double x) {
  const double e = expm1(-2 * abs(x));
  return with_sign(-e / (2 + e), x);
}

double erf(double x) {
  if (abs(x) < 1) return 2 * std::numbers::inv_sqrtpi * x * erf_series(-x * x);
  // Abramowitz and Stegun, Handbook of Mathematical Functions, 7.1.26.
  const double t = 1 / (1 + 0.3275911 * abs(x));
  const double tail =
      t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  return with_sign(1 - tail * exp(-x * x), x);
}

double sin(double x) { return shifted_sin(x, 0); }
double cos(double x) { return shifted_sin(x, 1); }

double atan(double x) {
  if (abs(x) > 1) return with_sign(pi / 2, x) - atan(1 / x);
  for (int halvings = 0; halvings < 2; ++halvings) x /= 1 + sqrt(1 + x * x);
  return 4 * x * odd_reciprocals(-x * x);
}

}  // namespace omforge::maths
