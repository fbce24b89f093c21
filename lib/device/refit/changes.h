// The new contents of the file's constants.
#pragma once

#include "device/refit/locate.h"

namespace omforge::refitting {

struct Change {
  const Site* site;  // one of those that read the constant
  const Match* match;
  Weight weight;  // as stored
};

// One for each constant whose bytes change. Refuses a changed weight that has no certain place.
std::vector<Change> changes(const Survey& survey, const Retraining& networks);

}  // namespace omforge::refitting
