// Operations that several frameworks have and the vendor lacks, spelt out in its operators.
#pragma once

#include "exec/term.h"

namespace omforge {

// Adds nothing for a factor of 1.
inline Term times(const Term& x, float factor) { return factor == 1 ? x : x * factor; }

// Of matrices or batches of them, in any type. The flags transpose a factor.
Term matrix_product(const Term& left, const Term& right, bool turn_left = false, bool turn_right = false);

// The same without the cube.
Term product_by_elements(const Term& left, const Term& right);

// NumPy's einsum.
Value* einstein_sum(Builder& builder, std::string_view formula, const Values& inputs);

struct Transform {
  int64_t length;
  bool inverse = false;
  bool one_sided = false;  // the spectrum is that of a real signal, so half of it is left out
};

// Of [..., places, parts], where the parts of a number are its real and, if it has one, imaginary ones.
// A longer signal is cut, and a shorter one goes on with zeros.
Term fourier_transform(const Term& x, const Transform& transform);

// A base of -1 is e, as in Caffe.
Term exponential_of(const Term& x, float base);
Term logarithm_of(const Term& x, float base);

// Moved towards zero by `bias`, or zero within `threshold` of that.
Term shrunk(const Term& x, float threshold, float bias);

Term log_sum_exp(const Term& x, const Ints& axes, bool keep_dims);

// 1 for the first of the largest along the axis, and 0 for the others.
Term hard_max_along(const Term& x, int64_t axis);

// (x - mean) / (deviation + epsilon).
Term standardised(const Term& x, const Ints& axes, float epsilon);

// Of [N,C,...], with a factor and an offset for each channel or for each group.
Term normalised_by_groups(const Term& x, int64_t groups, Value* factors, Value* offsets, float epsilon);

// x / (bias + alpha * the mean square of `size` neighbours along axis 1) ^ beta.
Term local_response_norm(const Term& x, int64_t size, float alpha, float beta, float bias);

// Without `axes`, all of size 1 go.
Term squeezed(const Term& x, const Ints& axes);
// The new axes are numbered as in the result.
Term unsqueezed(const Term& x, const Ints& axes);

// Takes one channel from each group in turn.
Term shuffled_channels(const Term& x, int64_t groups);

// Each element's column less its row, as int64.
Term diagonals(Builder& builder, const Dim& rows, const Dim& columns);

// Of [N,C,H,W]. A channel's number counts the place in the block first, or else the original channel.
Term depth_to_space(const Term& x, int64_t block, bool block_first = true);
Term space_to_depth(const Term& x, int64_t block, bool block_first = true);

// With a new axis of `depth`, along which only the place that the index names is true.
Term hot_places(const Term& indices, const Dim& depth, int64_t axis);

// Reverses the first `lengths` steps of each item of a batch.
Term reversed_sequences(const Term& x, const Term& lengths, int64_t time_axis, int64_t batch_axis);

// Only ScatterElements can reduce. These are its inputs, along axis 0, for a scatter by tuples of indices.
Values scatter_by_rows(const Term& x, const Term& indices, const Term& updates);

// One of a model's inputs.
Value* add_input(Graph& graph, const std::string& name, Type type, int64_t index);

// An If or a While.
Values add_with_subgraphs(Graph& graph, std::string_view op, const std::string& name, const Values& inputs,
                          Graph first, Graph second);
// Results for a branch that cannot work, like those of the other branch. A run that reaches them fails.
Values unreachable(Graph& graph, const std::string& name, const Values& like);

}  // namespace omforge
