// Operators that move elements, and must find the true ones among the spare.
#include <numeric>

#include "passes/bound/padding.h"

namespace omforge::bound {
namespace {

Values unchanged(Padding& p) { return p.same(p.inputs()); }

Values shape(Padding& p) {
  Values sizes;
  for (const Dim& dim : p.dims_in()) sizes.push_back(p.size(dim));
  return {p.cast(p.concat(sizes, 0), p.node.output()->type.dtype)};
}

Values range(Padding& p) {
  return {p.places_out(0).cast(p.in()->type.dtype) * p.in(2).reshape({}) + p.in(0).reshape({})};
}

Values expand(Padding& p) { return {p.stretched(0, p.dims_out()).expand(room_for(p.node.output()->type))}; }

Values tile(Padding& p) {
  Term x = p.in();
  for (int64_t axis = 0; axis < x->type.rank(); ++axis)
    x = p.pick(x, axis, p.places_out(axis).then("Mod", p.size(greatest(p.dims_in()[axis], 1))));
  return {x};
}

// Each place of the result has a number among the true elements, which tells its place in the input.
Values reshape(Padding& p) {
  const auto without_ones = [](Dims dims) { return std::erase(dims, 1), dims; };
  const Term x = p.in();
  const Ints room = room_for(p.node.output()->type);
  if (without_ones(p.dims_in()) == without_ones(p.dims_out())) return {x.reshape(room)};
  const int64_t rank = std::ssize(room);
  Term number = p.term(p.ints({0}));
  for (int64_t axis = 0; axis < rank; ++axis)
    number = number * p.size(p.dims_out()[axis]) + p.places(room[axis], axis, rank);
  const Ints strides = contiguous_strides(x->type.sizes());
  Term offset = p.term(p.ints({0}));
  for (int64_t axis = std::ssize(strides) - 1; axis >= 0; --axis) {
    const Term length = p.size(greatest(p.dims_in()[axis], 1));
    offset = offset + number.then("Mod", length) * strides[axis];
    number = number / length;
  }
  const Term elements = x.reshape({x->type.size()});
  return {p.pick(elements, 0, offset.expand(room).reshape({element_count(room)})).reshape(room)};
}

Values slice(Padding& p) {
  const auto listed = [&](const char* name) { return p.node.attr<Ints>(name); };
  const Slicing slicing = p.node.is("StridedSliceV2")
                              ? slicing_of(p.node)
                              : Slicing{Sizes(listed("begin")), Sizes(listed("end")), listed("strides")};
  Term x = p.in();
  for (int64_t axis = 0; axis < x->type.rank(); ++axis) {
    const Cut cut = cut_of(p.dims_in()[axis], slicing.begin[axis], slicing.end[axis], slicing.steps[axis]);
    if (cut.first != 0 || cut.step != 1)
      x = p.pick(x, axis, p.places_out(axis) * cut.step + p.size(cut.first));
  }
  return {x};
}

Values split(Padding& p) {
  const auto& sizes = p.node.attr<Ints>("size_splits");
  const int64_t axis = axis_in(p.node.attr<int64_t>("split_dim"), p.in()->type.rank());
  return p.same({p.resized(p.in(), axis, std::reduce(sizes.begin(), sizes.end()))});
}

// A place past a part's true end skips the rest of that part.
Values concat(Padding& p) {
  const Ints room = room_for(p.node.output()->type);
  const int64_t along = axis_in(p.node.attr<int64_t>("concat_dim"), std::ssize(room));
  Values parts;
  Term source = p.places_out(along);
  Dim end = 0;
  for (size_t slot = 0; slot < p.node.inputs().size(); ++slot) {
    Term part = p.in(slot);
    for (int64_t axis = 0; axis < std::ssize(room); ++axis) {
      if (axis != along) part = p.resized(part, axis, room[axis]);
    }
    parts.push_back(part);
    const Dim& length = p.dims_in(slot)[along];
    end = end + length;
    if (length.known() || slot + 1 == p.node.inputs().size()) continue;
    const Term gap = p.size(part.size(along) - length);
    source = source + gap.where(p.places_out(along).then("GreaterEqual", p.size(end)), 0);
  }
  const Term all = p.term(p.concat(parts, along));
  return {source->constant() != nullptr ? all : p.pick(all, along, source)};
}

Values pad(Padding& p) {
  need(p.node.attr<std::string>("mode") == "constant" && p.node.attr<bool>("paddings_contiguous"),
       "it pads with the edges of an axis that varies");
  const Dims pads = known_dims(*p.node.input(1));
  Term x = p.in();
  const int64_t rank = x->type.rank();
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (pads[2 * axis] == 0 && pads[2 * axis + 1] == 0) continue;
    const Term source = p.places(p.dims_out()[axis].bounds().high, axis, rank) - p.size(pads[2 * axis]);
    const Term inside =
        source.then("GreaterEqual", 0).then("LogicalAnd", source.then("Less", p.size(p.dims_in()[axis])));
    Value* const fill = p.node.input(2) != nullptr ? p.in(2) : p.scalar_like(0, x);
    x = p.pick(x, axis, source.reshape({source->type.size()})).where(inside, fill);
  }
  return {x};
}

// Indices into axes of these sizes, made safe: none is spare, or counts from an end that varies.
Term indices_into(Padding& p, const Dims& axes) {
  const Term indices = p.masked(1, 0);
  if (all_known(axes)) return indices;
  Values lengths;
  for (const Dim& dim : axes) lengths.push_back(p.size(dim));
  const Term length = p.term(p.concat(lengths, 0)).cast(indices->type.dtype);
  return (indices + (axes.size() == 1 ? length.reshape({}) : length)).where(indices.then("Less", 0), indices);
}

Term indices_along(Padding& p, int64_t axis) {
  return indices_into(p, {p.dims_in()[axis_in(axis, p.in()->type.rank())]});
}

Term tuples(Padding& p) {
  return indices_into(p, {p.dims_in().begin(), p.dims_in().begin() + p.dims_in(1).back().value()});
}

Values gather(Padding& p) { return p.same({p.in(), indices_along(p, constant_ints(p.node, 2)[0]), p.in(2)}); }
Values gather_elements(Padding& p) { return p.same({p.in(), indices_along(p, p.node.attr<int64_t>("dim"))}); }
Values gather_tuples(Padding& p) { return p.same({p.in(), tuples(p)}); }

// The spare updates go to one more row, which is then cut off. `spare` are the indices of that row.
Term diverted(Padding& p, Term indices, const Ints& spare) {
  const Term is_true = p.masked(1, 1).then("Equal", p.masked(1, 0));
  Value* const row = p.cast(p.ints(spare), indices->type.dtype);
  return (indices + row).where(indices.then("Less", 0), indices).where(is_true, row);
}

Values scatter_elements(Padding& p) {
  Term x = p.in();
  const int64_t along = axis_in(p.node.attr<int64_t>("axis"), x->type.rank());
  const Term indices = diverted(p, indices_along(p, along), {x.size(along)});
  Term updates = p.in(2);
  for (int64_t axis = 0; axis < x->type.rank(); ++axis) {
    x = p.resized(x, axis, axis == along ? x.size(axis) + 1 : std::max(x.size(axis), indices.size(axis)));
    updates = p.resized(updates, axis, indices.size(axis));
  }
  return p.same({x, indices, updates});
}

Values scatter_tuples(Padding& p) {
  const Term x = p.in();
  Ints spare(p.in(1).size(-1));
  need(!spare.empty(), "its indices name no axis");
  spare[0] = x.size(0);
  const Term indices = diverted(p, tuples(p), spare);
  Term updates = p.in(2);
  const int64_t leading = indices->type.rank() - 1;
  for (int64_t axis = 0; axis < updates->type.rank(); ++axis) {
    const int64_t data_axis = axis - leading + std::ssize(spare);
    updates = p.resized(updates, axis, axis < leading ? indices.size(axis) : x.size(data_axis));
  }
  return p.same({p.resized(x, 0, x.size(0) + 1), indices, updates});
}

constexpr Form forms[] = {
    {"Cast", unchanged},
    {"ConcatD", concat},
    {"Expand", expand},
    {"ExpandD", expand},
    {"GatherElements", gather_elements},
    {"GatherNd", gather_tuples},
    {"GatherV2", gather},
    {"Identity", unchanged},
    {"PadV3", pad},
    {"Range", range},
    {"Reshape", reshape},
    {"ScatterElements", scatter_elements},
    {"Shape", shape},
    {"SplitVD", split},
    {"StridedSliceD", slice},
    {"StridedSliceV2", slice},
    {"TensorScatterUpdate", scatter_tuples},
    {"Tile", tile},
    {"TileD", tile},
    {"TransposeD", unchanged},
};

}  // namespace

std::span<const Form> move_forms() { return forms; }

}  // namespace omforge::bound
