// Elementary functions from the four operations and square root alone. The device library can import none,
// and the C library's differ between processors. Results are good to about 1e-15 unless noted.
#pragma once

#include <limits>

#include "core/cast.h"

namespace omforge::maths {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();

inline double abs(double x) { return __builtin_fabs(x); }
inline double sqrt(double x) { return __builtin_sqrt(x); }
inline double floor(double x) { return __builtin_floor(x); }
inline double ceil(double x) { return __builtin_ceil(x); }
inline double round_to_even(double x) { return __builtin_rint(x); }
inline double with_sign(double size, double sign) { return __builtin_copysign(size, sign); }

// A NaN in either argument is the result.
template <class T>
T larger(T a, T b) {
  return a < b || not_a_number(b) ? b : a;
}

template <class T>
T smaller(T a, T b) {
  return b < a || not_a_number(b) ? b : a;
}

double exp(double x);
double expm1(double x);
double log(double x);
double log1p(double x);
double pow(double base, double exponent);
double fmod(double x, double y);
double tanh(double x);
double erf(double x);  // to 2e-7
double sin(double x);  // the error grows with |x| beyond 1e9
double cos(double x);
double atan(double x);

inline double softplus(double x) { return larger(x, 0.0) + log1p(exp(-abs(x))); }

}  // namespace omforge::maths
