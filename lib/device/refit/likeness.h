// Comparing a recipe with stored bytes, tile by tile on all cores.
#pragma once

#include <optional>

#include "tensor/weight.h"

namespace omforge::refitting {

enum class Likeness { exact, within_rounding };

// If writing the weight would give these bytes, the peak that Weight::write reports.
std::optional<float> compare(const Weight& weight, std::string_view bytes, Likeness likeness);

bool same_bytes(const Weight& a, const Weight& b);

}  // namespace omforge::refitting
