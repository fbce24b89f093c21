// The graph fusions. Most are text, in the folder `rules`; docs/rules.md lists them all.
#pragma once

#include "passes/passes.h"

namespace omforge {

// Has an idle core parse the built-in rules while a model is imported.
void parse_rules_in_background();

void apply_user_rules(Graph& graph, PassContext& context);

// Activations, norms and attention: formulas that the chip has one operator for.
void fuse_formulas(Graph& graph, PassContext& context);

// Transposes, reshapes and padding that a neighbour can do on its way.
void fuse_moves(Graph& graph, PassContext& context);

// Lets attention read and write its heads in place. Returns whether it changed anything.
bool fuse_heads(Graph& graph, PassContext& context);

// Nodes that do the same to one input: convolutions, and slices.
void fuse_siblings(Graph& graph, PassContext& context);

}  // namespace omforge
