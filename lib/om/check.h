// Checks an .om file of any maker. It shares no code with the planner, so that it can judge our files too.
#pragma once

#include <string>
#include <vector>

#include "om/model_file.h"

namespace omforge::om {

// One printable line for each fault; none for a sound file. Memory is judged only if the graph's
// references hold, and only in a static model, since no other has a plan.
std::vector<std::string> check(const ModelFile& file);

}  // namespace omforge::om
