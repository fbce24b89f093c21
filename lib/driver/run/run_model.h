// Running any of our models on the host, whether its shapes are fixed or not.
#pragma once

#include "exec/observer.h"
#include "om/load.h"

namespace omforge {

std::vector<Tensor> run_model(const om::LoadedModel& model, std::span<const Tensor> inputs,
                              const Observer& observe = {});

// A graph as imported, which needs no plan.
std::vector<Tensor> run_unplanned(const Graph& graph, std::span<const Tensor> inputs,
                                  const Observer& observe = {});

}  // namespace omforge
