// Constants, shapes, and operators that only arrange elements.
#include "import/forms.h"
#include "import/tensorflow/node.h"
#include "import/tensorflow/scope.h"

namespace omforge::tensorflow {
namespace {

Values constant(SourceNode& n) {
  auto [values, dims] = parse_tensor(n.text("value"), n.scope().context().model.owner);
  const bool is_whole = values.dims() == dims;
  Value* const x = n.constant(std::move(values));
  return {is_whole ? x : n.expand(x, dims)};
}

Values all_inputs(SourceNode& n) { return n.inputs(); }

// Those that the results need are given their values beforehand.
Values placeholder(SourceNode&) { fail(Code::invalid_model, "a function cannot have a placeholder"); }

Values shapes(SourceNode& n) {
  const int64_t dtype = info(n.type("out_type", DType::i32)).api;
  Values outputs;
  for (Value* input : n.inputs()) outputs.push_back(n.add("Shape", {input}, {{"dtype", dtype}}));
  return outputs;
}

Values size(SourceNode& n) { return {n.cast(n.dim(product(n.shape())), n.type("out_type", DType::i32))}; }
Values rank(SourceNode& n) { return {n.scalar(static_cast<double>(n.rank()), DType::i32)}; }
Values broadcast_shapes(SourceNode& n) {
  return {n.cast(n.dims(broadcast(n.sizes_in(0), n.sizes_in(1))), n.dtype())};
}

Values fill(SourceNode& n) { return {n.in(1).reshape({}).expand(n.sizes_in(0))}; }
Values zeros(SourceNode& n) { return {n.filled(n.shape(), 0, n.dtype())}; }
Values ones(SourceNode& n) { return {n.filled(n.shape(), 1, n.dtype())}; }
Values broadcast_to(SourceNode& n) { return {n.expand(n.input(), n.sizes_in(1))}; }
Values same(SourceNode& n) { return {n.add(n.def().op, n.inputs())}; }

Values evenly_spaced(SourceNode& n) {
  const Dim count = n.size_in(2);
  const Term step = (n.in(1) - n.input(0)) / greatest(count - 1, 1);
  return {n.term(n.iota(count)).cast(n.dtype()) * step + n.input(0)};
}

Values reshape(SourceNode& n) { return {n.reshape_by(n.input(), n.input(1), /*literal_zero=*/true)}; }

Values expand_dims(SourceNode& n) { return {unsqueezed(n.in(0), {n.fixed_integer(1)})}; }
Values squeeze(SourceNode& n) { return {squeezed(n.in(0), n.integers("squeeze_dims"))}; }

Values transpose(SourceNode& n) {
  Ints order = n.fixed(1).ints();
  for (int64_t& axis : order) axis = axis_in(axis, n.rank());
  return {n.transpose(n.input(), order)};
}

Values concat(SourceNode& n) {
  const size_t axis_slot = n.is("Concat") ? 0 : n.inputs().size() - 1;
  const int64_t axis = n.fixed_integer(axis_slot);
  Values parts = n.inputs();
  parts.erase(parts.begin() + static_cast<int64_t>(axis_slot));
  return {n.concat(std::move(parts), axis)};
}

Values pack(SourceNode& n) {
  Values parts;
  for (Value* input : n.inputs()) parts.push_back(unsqueezed(n.term(input), {n.integer("axis")}));
  return {n.concat(std::move(parts), n.integer("axis"))};
}

int64_t part_count(const SourceNode& n, Bytes name) {
  const int64_t count = n.integer(name);
  require(count >= 0 && count <= UINT16_MAX, "it cannot give {} parts", count);
  return count;
}

Values unpack(SourceNode& n) {
  const int64_t axis = axis_in(n.integer("axis"), n.rank());
  Values parts = n.split(n.input(), axis, Dims(part_count(n, "num"), 1));
  for (Value*& value : parts)
    value = n.reshape(value, joined({part(n.shape(), 0, axis), part(n.shape(), axis + 1)}));
  return parts;
}

Values split_evenly(SourceNode& n) {
  const int64_t axis = axis_in(n.fixed_integer(0), n.rank(1));
  const int64_t count = part_count(n, "num_split");
  return count == 1 ? Values{n.input(1)} : n.split(n.input(1), axis, Dims(count, n.shape(1)[axis] / count));
}

Values split_by_sizes(SourceNode& n) {
  const int64_t axis = axis_in(n.fixed_integer(2), n.rank());
  Dims sizes = n.sizes_in(1);
  Dim rest = n.shape()[axis] - 1;
  for (const Dim& size : sizes) rest = rest - size;
  std::ranges::replace(sizes, Dim(-1), rest);
  return n.split(n.input(), axis, sizes);
}

Values pad(SourceNode& n) {
  Value* fill = n.is("PadV2") ? n.input(2) : nullptr;
  if (fill != nullptr && fill->constant() != nullptr && n.fixed_number(2) == 0) fill = nullptr;
  return {n.pad(n.input(), n.sizes_in(1), "constant", fill)};
}

// SYMMETRIC repeats the edge too, which PadV3 cannot.
Values mirror_pad(SourceNode& n) {
  if (n.text("mode") == "REFLECT") return {n.pad(n.input(), n.sizes_in(1), "reflect")};
  const Ints pads = n.fixed(1).ints();
  require(std::ssize(pads) == 2 * n.rank(), "{} pads do not fit {} axes", pads.size(), n.rank());
  if (pads.empty() || std::ranges::max(pads) <= 1) return {n.pad(n.input(), pads, "edge")};
  Term x = n.in(0);
  for (int64_t axis = 0; axis < n.rank(); ++axis) {
    const int64_t before = pads[2 * axis];
    const int64_t after = pads[2 * axis + 1];
    require(std::min(before, after) >= 0 && !never_exceeds(x.dim(axis) + 1, std::max(before, after)),
            "axis {} is too short to be mirrored", axis);
    Values parts{x};
    if (before > 0) parts.insert(parts.begin(), x.slice(axis, {before - 1, INT64_MIN}, -1));
    if (after > 0) parts.push_back(x.slice(axis, {-1, -after - 1}, -1));
    x = n.term(n.concat(parts, axis));
  }
  return {x};
}

constexpr Importer importers[] = {
    {"BroadcastArgs", broadcast_shapes},
    {"BroadcastTo", broadcast_to},
    {"CheckNumerics", first_input},
    {"Concat", concat},
    {"ConcatV2", concat},
    {"Const", constant},
    {"DeepCopy", first_input},
    {"EnsureShape", first_input},
    {"ExpandDims", expand_dims},
    {"Fill", fill},
    {"GuaranteeConst", first_input},
    {"Identity", first_input},
    {"IdentityN", all_inputs},
    {"LinSpace", evenly_spaced},
    {"MirrorPad", mirror_pad},
    {"OnesLike", ones},
    {"Pack", pack},
    {"Pad", pad},
    {"PadV2", pad},
    {"Placeholder", placeholder},
    {"PlaceholderWithDefault", first_input},
    {"PreventGradient", first_input},
    {"Print", first_input},
    {"Range", same},
    {"Rank", rank},
    {"Reshape", reshape},
    {"Shape", shapes},
    {"ShapeN", shapes},
    {"Size", size},
    {"Snapshot", first_input},
    {"Split", split_evenly},
    {"SplitV", split_by_sizes},
    {"Squeeze", squeeze},
    {"StopGradient", first_input},
    {"Tile", same},
    {"Transpose", transpose},
    {"Unpack", unpack},
    {"ZerosLike", zeros},
};

}  // namespace

std::span<const Importer> shape_importers() { return importers; }

}  // namespace omforge::tensorflow
