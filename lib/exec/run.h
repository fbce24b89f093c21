// A planned graph as a program, and running it on the host.
#pragma once

#include "exec/observer.h"
#include "ops/lowering.h"
#include "plan/plan.h"

namespace omforge {

// The Case that chooses among the gears, if the graph has any.
const Node* gear_switch(const Graph& graph);

// The inputs, any blocks of external weights, then the outputs: a program's regions from Address::first_port
// on.
std::vector<const Value*> ports_of(const Graph& graph, const MemoryPlan& plan);

// The one way from a graph to a program, for the host and the device.
Program lower(const Graph& graph, const MemoryPlan& plan);

// The arrays in the types of the graph's inputs. Refuses those that do not fit, as run() does.
std::vector<Tensor> as_inputs(const Graph& graph, std::span<const Tensor> arrays);

// Uses the plan's offsets as a device would, so a wrong plan gives wrong numbers. The inputs must have the
// model's shapes, or a gear's. Other number types are cast, unless that would change a whole number or make
// one of a fraction.
std::vector<Tensor> run(const Graph& graph, const MemoryPlan& plan, std::string_view weights,
                        std::span<const Tensor> inputs, const Observer& observe = {});

// run() takes a blocked port in either form, and gives it plain. This gives it as an application gets it.
std::vector<Tensor> as_delivered(const Graph& graph, std::vector<Tensor> outputs);

}  // namespace omforge
