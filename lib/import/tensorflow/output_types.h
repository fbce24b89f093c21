// A graph does not record its tensors' types, so that of a node which is fed must follow from the node alone.
#pragma once

#include "import/tensorflow/wire.h"

namespace omforge::tensorflow {

DType dtype_of_output(const NodeDef& node, int32_t index);

// Also the logical operators.
bool is_comparison(Bytes op);

}  // namespace omforge::tensorflow
