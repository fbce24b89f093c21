// Many frozen graphs still have their dropout, with a rate that is a constant 0, or an input to be fed 0.
#pragma once

#include "import/tensorflow/wire.h"

namespace omforge::tensorflow {

// Cuts the random numbers off each dropout's mask, which then keeps everything and refuses any other rate.
void disarm_dropout(Body& body);

// Whether that has changed a node, whose one input is then the rate.
bool is_dropout_mask(const NodeDef& node);

}  // namespace omforge::tensorflow
