// Comparing what the file records of its network with the old model, apart from the weights.
#pragma once

#include "device/refit/locate.h"

namespace omforge::refitting {

// Refuses an old model whose operators, settings, shapes or connections are not those that the file shows.
void check_structure(const Survey& survey, const Retraining& networks);

}  // namespace omforge::refitting
