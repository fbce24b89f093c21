// How near one tensor is to another.
#pragma once

#include "tensor/tensor.h"

namespace omforge {

struct Closeness {
  // The least limit for which |got - want| <= limit * |want| + 1e-6 * sqrt(elements), in the L2 norm.
  double error = 0;
  double cosine = 1;
  double largest_difference = 0;
  double unequal = 0;  // the share of elements
  bool whole_numbers = false;
  std::string flaw;  // that no limit excuses: another shape, or infinities and NaNs in other places
};

// An output's types decide how it is judged. Arrays from the user's files, such as text, may have others.
struct OutputTypes {
  DType model;
  DType file;  // differs under --output_type
};

Closeness closeness(const Tensor& got, const Tensor& want, OutputTypes types);

// For the file's own run and the model's.
inline Closeness closeness(const Tensor& got, const Tensor& want) {
  return closeness(got, want, {.model = want.dtype, .file = got.dtype});
}

// A tensor folded into a few hundred sums with random signs (a count sketch). The distance between two
// sketches is that between their tensors, within about 5%, even if a single element differs. So every layer
// of two runs can be compared without keeping any.
class Sketch {
 public:
  // A node in a loop adds its result in each round.
  void add(const Tensor& tensor);

  int64_t size() const { return size_; }
  int64_t not_finite() const { return not_finite_; }
  double peak() const { return peak_; }  // the largest finite magnitude

  // As Closeness::error, for tensors of one size.
  double error_from(const Sketch& want) const;

 private:
  Floats sums_;  // scaled down; a large graph has tens of thousands of sketches
  int64_t size_ = 0;
  int64_t not_finite_ = 0;
  double squares_ = 0;
  double peak_ = 0;
};

}  // namespace omforge
