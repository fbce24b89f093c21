// Parses a ModelDef so that attributes and descriptors with equal bytes are mostly one object. Nine in ten
// repeat an earlier one, and with a copy of each an op would take 6 KiB.
#pragma once

#include <string_view>

#include "ge.pb.h"

namespace omforge::om {

// False if the bytes are damaged. `model` must be in an arena. A change to an op's attribute or descriptor
// may show in other ops too.
bool parse_sharing(std::string_view bytes, pb::ModelDef& model);

}  // namespace omforge::om
