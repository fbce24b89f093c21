// The user's say in the order of the nodes and the reuse of memory.
#pragma once

#include "driver/flags/arguments.h"
#include "plan/order.h"
#include "plan/plan.h"
#include "support/environment.h"

namespace omforge {

inline Order order_of(const Arguments& arguments) {
  if (!arguments.has("topo_sorting_mode")) return Order::least_memory;
  return static_cast<Order>(arguments["topo_sorting_mode"].front() - '0');
}

inline Reuse reuse_of(const Arguments& arguments) {
  Reuse reuse{.allowed = arguments["disable_reuse_memory"] != "1"};
  for (const std::string_view name : split(environment("OP_NO_REUSE_MEM"), ',')) {
    if (!trim(name).empty()) reuse.except.emplace(trim(name));
  }
  return reuse;
}

}  // namespace omforge
