// The flags and files that choose outputs and element types, for the routes on which we compile.
#pragma once

#include "driver/flags/arguments.h"
#include "passes/passes.h"
#include "passes/ports.h"

namespace omforge {

// The items of a flag that are split by semicolons.
Strings items_of(const Arguments& given, std::string_view flag);

PortTypes read_port_types(const Arguments& given);

// Reads the files of --keep_dtype and --modify_mixlist.
PrecisionLists read_precision_lists(const Arguments& given);

// Warns of the entries of --keep_dtype that match no node of the graph as imported.
void warn_of_idle_entries(const PrecisionLists& lists, const Graph& graph, Strings& warnings);

}  // namespace omforge
