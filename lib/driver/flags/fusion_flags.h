// The flags that choose fusions or add to them.
#pragma once

#include "driver/flags/arguments.h"
#include "import/custom.h"
#include "passes/passes.h"

namespace omforge {

// --oo_level, --fusion_switch_file and --optimization_switch, each of which overrides those before; --rules.
Fusions read_fusions(const Arguments& given);

// The syntax of --optimization_switch, which needs no file.
void check_optimization_switch(const Arguments& given);

// Those that --rules expands, or null.
std::shared_ptr<const CustomOperators> read_custom_operators(const Arguments& given);

}  // namespace omforge
