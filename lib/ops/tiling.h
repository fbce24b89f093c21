// How the members of a group share out their work as cells. Fusion asks whether they can; lowering asks how.
#pragma once

#include <span>

#include "core/copy.h"
#include "ir/graph.h"

namespace omforge {

using Members = std::span<const Node* const>;

// What a node can be in a group. All need fixed, non-empty shapes.
bool can_be_head(const Node& node);     // its kernel hands its results to an output stage
bool is_pointwise(const Node& node);    // a function of corresponding elements, with broadcasting
bool is_quantizer(const Node& node);    // one of the chip's own, which change the blocks with the type
bool reduces_axes(const Node& node);    // a sum, mean, product or extreme
bool only_renumbers(const Node& node);  // a view, a transposition or a change of layout

// Counted from the start, so that they hold for the stored shape too.
Ints reduced_axes_of(const Node& reduction);

// Unless they are a chain, the cells are the leading axes of the stored shapes, and each holds all of the
// other axes. This is the most axes that can lead. It is nothing if the members cannot be tiled together.
std::optional<int64_t> leading_axes(Members members);

// The bytes that one such cell needs, for the members' results and what they read from outside.
int64_t cell_bytes(Members members, int64_t leading);

// Whether the members are a chain, in which each finishes the one before. A head starts one, and a quantiser
// needs one. Each cell is then an element of the first member's result, and the columns are its channels.
bool is_chain(Members members);
int64_t column_axis(const Node& first);

// An input's type as it is broadcast to the member's result.
Type broadcast_type(const Node& member, size_t slot);

struct CellMap {
  Nest<1> rows;
  Placement columns;
};

// Where the cells lie in a tensor that is broadcast to the result of the last member of a chain. It is
// nothing if the chain's reshapes cut the axes too finely for that.
std::optional<CellMap> map_cells(const Type& tensor, Members chain);

}  // namespace omforge
