// Gears: one file for several input shapes, of which the application chooses one before each run.
#pragma once

#include "import/inputs.h"
#include "ir/graph.h"
#include "om/records.h"

namespace omforge {

// The shapes with each -1 replaced by the gear's value for it.
std::vector<InputShape> shapes_of_gear(std::vector<InputShape> shapes, om::GearKind kind, const Ints& gear);

// Makes a graph whose Case has these lowered graphs as its branches, one for each of `gears.values`, and
// which has one more input for the choice. Completes `gears` with what applications can ask about them.
Graph join_gears(std::vector<Graph> branches, std::span<const InputShape> shapes, om::Gears& gears);

}  // namespace omforge
