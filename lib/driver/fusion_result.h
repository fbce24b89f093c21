// fusion_result.json, which says what fusions were applied.
#pragma once

#include "driver/flags/arguments.h"
#include "rewrite/fusions.h"

namespace omforge {

// Unless --export_compile_stat=0. The conversion does not fail for want of it.
void write_fusion_result(const Arguments& given, const Fusions& fusions);

}  // namespace omforge
