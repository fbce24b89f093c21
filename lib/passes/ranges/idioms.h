// Formulas that exporters spell out node by node, and that float16 breaks wherever in a network they stand.
#pragma once

#include "ir/graph.h"

namespace omforge::value_ranges {

inline bool varies(const Value* value) { return value != nullptr && value->constant() == nullptr; }
inline bool both_vary(const Node& node) { return varies(node.input(0)) && varies(node.input(1)); }

bool squares(const Node& node);

// A layer whose weights were designed rather than trained: a filter such as a box, a Gaussian or a
// derivative, or a matrix from points to points, as for a rotation or a camera.
bool is_designed(const Node& node);

// A designed filter that leaves nothing of a constant signal.
bool takes_differences(const Node& node);

// A product whose sums are as short as a point in homogeneous coordinates.
bool transforms_points(const Node& node);

// Whether a value comes from a Sigmoid or the like, which crowds different inputs onto few float16 numbers.
bool is_squashed(const Value& value);

// For a sum or difference that is a variance or covariance, E[xy] - E[x]E[y], or a squared distance,
// |x|^2 + |y|^2 - 2xy: the nodes that it rests on, itself included. For any other, none.
std::vector<const Node*> cancelling_moments(const Node& node);

// Whether a node can be a step from x and y to the terms of those formulas.
bool builds_moments(const Node& node);

}  // namespace omforge::value_ranges
