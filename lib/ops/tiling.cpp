#include "ops/tiling.h"

#include <numeric>

#include "ops/cube.h"
#include "ops/lowering.h"
#include "ops/quantize.h"
#include "ops/reformat.h"
#include "ops/shapes.h"

namespace omforge {
namespace {

// The vector unit has no 64-bit types.
bool suits_a_tile(const Value& value) {
  const auto is_positive = [](const Dim& dim) { return dim.known() && dim.value() > 0; };
  return std::ranges::all_of(value.type.dims, is_positive) && size_of(value.type.dtype) <= 4;
}

bool suits_a_tile(const Node& node) {
  return node.outputs.size() == 1 && suits_a_tile(*node.output()) && !node.inputs().empty() &&
         std::ranges::all_of(node.inputs(),
                             [](const Value* input) { return !input || suits_a_tile(*input); });
}

bool made_by(Members members, const Value* value) { return std::ranges::count(members, value->producer) > 0; }

// The loops that walk one axis, outermost first. Those of a blocked axis may reach past its end.
using Axis = std::vector<Loop<1>>;

int64_t reach(const Axis& axis) {
  int64_t count = 1;
  for (const Loop<1>& loop : axis) count *= loop.count;
  return count;
}

std::vector<Axis> broadcast_axes(const Type& tensor, const Dims& dims) {
  const std::vector<Placement> places = placements(tensor);
  std::vector<Axis> axes(dims.size());
  for (int64_t i = 0; i < std::ssize(dims); ++i) {
    const int64_t own = i - (std::ssize(dims) - tensor.rank());
    const int64_t size = dims[i].value();
    const Placement place = own < 0 || tensor.dims[own] == 1 ? Placement{} : places[own];
    if (place.block == 0 || size <= place.block)
      axes[i] = {{size, {place.stride}}};
    else
      axes[i] = {{ceil_div(size, place.block), {place.block_stride}}, {place.block, {place.stride}}};
  }
  return axes;
}

// Joins axes into one walk. False if one of them is padded.
bool join_axes(std::span<const Axis> axes, std::span<const Dim> dims, Nest<1>& nest) {
  for (size_t i = 0; i < axes.size(); ++i) {
    if (reach(axes[i]) != dims[i] || nest.depth + axes[i].size() > max_loops) return false;
    for (const Loop<1>& loop : axes[i]) nest.add(loop);
  }
  return true;
}

// The same walk, cut into other axes.
std::optional<std::vector<Axis>> recut(const std::vector<Axis>& axes, const Dims& from, const Dims& to) {
  const auto is_long = [](const Dim& dim) { return dim != 1; };
  std::vector<Axis> result(to.size());
  size_t first = 0, next = 0;  // leading axes that stay whole may be padded
  for (;; ++first, ++next) {
    first = std::find_if(from.begin() + first, from.end(), is_long) - from.begin();
    next = std::find_if(to.begin() + next, to.end(), is_long) - to.begin();
    if (first == from.size() || next == to.size() || from[first] != to[next]) break;
    result[next] = axes[first];
  }
  Nest<1> rest;
  if (!join_axes(std::span(axes).subspan(first), std::span(from).subspan(first), rest)) return std::nullopt;
  for (size_t i = to.size(); i-- > next;) {
    for (int64_t left = to[i].value(); left > 1;) {
      const Loop<1> loop = rest.pop();
      const int64_t taken = std::min(left, loop.count);
      if (taken == 1 || left % taken != 0 || loop.count % taken != 0) return std::nullopt;
      result[i].insert(result[i].begin(), {taken, loop.stride});
      rest.add({loop.count / taken, {loop.stride[0] * taken}});
      left /= taken;
    }
  }
  return result;
}

// The axis of a view's or transposition's input that each axis of its result is, unless it reshapes.
std::optional<Ints> axis_order(const Node& node) {
  if (node.is("TransposeD")) return node.attr<Ints>("perm");
  if (node.is("ReFormat")) return reformat_order(node);
  Ints order(node.input_type(0).rank());
  std::iota(order.begin(), order.end(), 0);
  return node.input_type(0).dims == node.output()->type.dims ? std::optional(order) : std::nullopt;
}

// From axes of a member's result to those of its input.
std::optional<std::vector<Axis>> pull_back(std::vector<Axis> axes, const Node& member) {
  const std::optional<Ints> order = axis_order(member);
  if (!order) return recut(axes, member.output()->type.dims, member.input_type(0).dims);
  std::vector<Axis> result(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) result[(*order)[i]] = std::move(axes[i]);
  return result;
}

}  // namespace

bool can_be_head(const Node& node) {
  return (is_cube(node) || (kind_of(node) == Kind::window && node.has_attr("ksize"))) && suits_a_tile(node);
}

bool is_pointwise(const Node& node) {
  const OpDef& def = def_of(node);
  if (is_quantizer(node)) return suits_a_tile(*node.output()) && node.output()->type.rank() > 0;
  // One that works in no blocked layout has its own idea of which elements correspond.
  return (def.kind == Kind::elementwise || def.kind == Kind::cast) && def.works_in != nullptr &&
         suits_a_tile(node) && std::ranges::count(node.inputs(), nullptr) == 0;
}

bool is_quantizer(const Node& node) {
  return kind_of(node) == Kind::recode && node.op->name.starts_with("Ascend");
}

bool reduces_axes(const Node& node) {
  return kind_of(node) == Kind::reduce && node.inputs().size() == 1 && node.has_attr("axes") &&
         suits_a_tile(node);
}

Ints reduced_axes_of(const Node& reduction) {
  Ints axes = reduction.attr<Ints>("axes");
  for (int64_t& axis : axes) axis = axis_in(axis, reduction.input_type(0).rank());
  return axes;
}

bool only_renumbers(const Node& node) {
  return (kind_of(node) == Kind::view || node.is("TransposeD") || node.is("TransData")) &&
         suits_a_tile(*node.output()) && suits_a_tile(*node.input(0)) &&
         node.output()->type.dtype == node.input_type(0).dtype;
}

std::optional<int64_t> leading_axes(Members members) {
  const Type& first = members.front()->output()->type;
  const Ints sizes = first.stored_sizes();
  int64_t leading = std::ssize(sizes);
  for (const Node* member : members) {
    const Type& type = member->output()->type;
    if (type.layout != first.layout) return std::nullopt;
    if (type.dims != first.dims) {
      const Ints own = type.stored_sizes();
      leading = std::min(leading, std::ranges::mismatch(sizes, own).in1 - sizes.begin());
    }
    if (kind_of(*member) == Kind::reduce) {
      for (const int64_t axis : reduced_axes_of(*member)) leading = std::min(leading, axis);
      continue;
    }
    // Broadcasting lines shapes up from the end, so a shorter one has other leading axes.
    const auto is_shorter = [&](const Value* input) {
      return input->type.rank() < type.rank() && made_by(members, input);
    };
    if (std::ranges::any_of(member->inputs(), is_shorter)) leading = 0;
  }
  return leading;
}

int64_t cell_bytes(Members members, int64_t leading) {
  const auto trailing_bytes = [](const Type& type, int64_t skipped) {
    const Ints sizes = type.stored_sizes();
    const auto first = sizes.begin() + std::clamp<int64_t>(skipped, 0, std::ssize(sizes));
    return std::accumulate(first, sizes.end(), size_of(type.dtype), std::multiplies());
  };
  int64_t bytes = 0;
  for (const Node* member : members) {
    const Type& type = member->output()->type;
    bytes += trailing_bytes(type, leading);
    for (const Value* input : member->inputs()) {
      const int64_t missing = std::max<int64_t>(type.rank() - input->type.rank(), 0);
      if (!made_by(members, input)) bytes += trailing_bytes(input->type, leading - missing);
    }
  }
  return bytes;
}

bool is_chain(Members members) {
  return can_be_head(*members.front()) ||
         std::ranges::any_of(members, [](const Node* member) { return is_quantizer(*member); });
}

int64_t column_axis(const Node& first) {
  const Type& type = first.output()->type;
  if (can_be_head(first)) return channel_axis(first);
  return type.layout.origin != Format::nd ? channel_axis(type.layout) : type.rank() - 1;
}

Type broadcast_type(const Node& member, size_t slot) {
  const Type& type = member.input_type(slot);
  if (slot == 0 || !is_quantizer(member)) return type;
  Type list{type.dtype, Dims(member.output()->type.rank(), 1)};
  list.dims[scale_axis(member)] = type.size();
  return list;
}

std::optional<CellMap> map_cells(const Type& tensor, Members chain) {
  std::optional<std::vector<Axis>> axes = broadcast_axes(tensor, chain.back()->output()->type.dims);
  for (size_t i = chain.size(); axes && i-- > 1;) {
    if (only_renumbers(*chain[i])) axes = pull_back(std::move(*axes), *chain[i]);
  }
  if (!axes) return std::nullopt;

  const Node& head = *chain.front();
  const std::span dims(head.output()->type.dims);
  const size_t channel = column_axis(head);
  const Axis& columns = (*axes)[channel];
  CellMap map;
  if (columns.size() > 2 || !join_axes(std::span(*axes).first(channel), dims, map.rows) ||
      !join_axes(std::span(*axes).subspan(channel + 1), dims.subspan(channel + 1), map.rows))
    return std::nullopt;
  if (!columns.empty()) map.columns.stride = columns.back().stride[0];
  if (columns.size() == 2) map.columns = {map.columns.stride, columns[1].count, columns[0].stride[0]};
  return map;
}

}  // namespace omforge
