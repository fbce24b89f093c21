#include "passes/clip_weights.h"

#include <cmath>

namespace omforge {

void clip_weights(Graph& graph) {
  const auto overflows = [](float value) { return std::isfinite(value) && std::abs(value) > half_max; };
  for_each_node(graph, [&](Node& node) {
    if (!node.weight || !node.weight->rounds_to_half()) return;
    Floats values = node.weight->unrounded();
    if (std::ranges::none_of(values, overflows)) return;
    for (float& value : values) value = overflows(value) ? std::copysign(half_max, value) : value;
    *node.weight =
        Weight::of(std::move(values), node.weight->dims()).cast(DType::f16).laid_out(node.weight->layout());
  });
}

}  // namespace omforge
