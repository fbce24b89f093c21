// The values that have a grammar of their own, but that omforge only checks, and the slips in them.
#pragma once

#include "driver/flags/options.h"

namespace omforge {

// Corrects what can have only one meaning, and drops the words that older releases took or ignored.
void forgive_slips(Arguments& given, Messages& messages);

void check_values(const Arguments& given);

// The words of a list such as "true,false". Throws for any other.
std::vector<bool> booleans_of(const Arguments& given, std::string_view flag);

}  // namespace omforge
