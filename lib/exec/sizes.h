// From Dims back to tensors: the nodes that compute a size while the model runs.
#pragma once

#include <functional>

#include "exec/term.h"

namespace omforge {

// Gives a list of one int64, as `find` must for each symbol and each opaque number. If it throws
// NotFixed, it is asked for the factor that the symbol lies in, such as x/2.
Term spell(Builder& builder, const Dim& dim, const std::function<Value*(const Factor&)>& find);

// One element of a small integer tensor, as such a list.
Value* element_of(Builder& builder, Value* list, int64_t index);

}  // namespace omforge
