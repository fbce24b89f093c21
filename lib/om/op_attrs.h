// The attributes that an op has beside its operator's own.
#pragma once

#include "ir/flow.h"
#include "om/encode.h"

namespace omforge::om {

// The fields of an OpDef that name its ports.
std::string encode_prototype(const Signature& signature, size_t inputs, size_t outputs);

void put_notes(AttrWriter& attrs, const Node& node);
// For a Concat or Split whose parts already lie side by side.
void put_no_task(AttrWriter& attrs, const Node& node);
void put_flow(Writer& message, int field, const Node& node, FlowPlace place);

}  // namespace omforge::om
