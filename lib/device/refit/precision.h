// Whether the new weights suit the types that were chosen for the old ones. What was already out of range
// with those is not refused now: the user has a file that works with it.
#pragma once

#include "device/refit/changes.h"

namespace omforge::refitting {

// The values that follow from the weights, by the rules of an ordinary conversion.
void check_value_ranges(const Graph& old_graph, const Graph& new_graph, const Survey& survey,
                        const Retraining& networks);

// A constant itself, given the peak that writing it reported.
void check_weight_range(const Change& change, float peak, const Retraining& networks);

}  // namespace omforge::refitting
