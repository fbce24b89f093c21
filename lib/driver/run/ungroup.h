// Looking inside fusion groups, whose inner values a run never stores.
#pragma once

#include "om/load.h"

namespace omforge {

// The file's model with each group replaced by its members, and its memory planned anew. It computes the
// same. Nothing if it has no groups.
std::optional<om::LoadedModel> load_ungrouped(const om::ModelFile& file);

}  // namespace omforge
