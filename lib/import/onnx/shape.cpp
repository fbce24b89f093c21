// Constants, shapes, and operators that move elements.
#include <cmath>

#include "import/onnx/node.h"

namespace omforge::onnx {
namespace {

// Python's rule for the end of a range.
int64_t clamped(int64_t index, int64_t size) {
  return std::clamp<int64_t>(index < 0 ? index + size : index, 0, size);
}

Values dropout(SourceNode& n) {
  const bool training = n.optional_input(2) != nullptr && n.fixed_scalar(2) != 0;
  support(!training || (n.optional_input(1) != nullptr && n.fixed_scalar(1) == 0),
          "dropout in training mode is random");
  if (!n.has_output(1)) return {n.input()};
  return {n.input(),
          n.expand(n.scalar(1, n.opset() < 10 ? n.input()->type.dtype : DType::boolean), n.sizes())};
}

Values constant(SourceNode& n) {
  if (const auto* a = n.attribute("value_int")) return {n.constant(Weight::of(Ints{a->i}, {}))};
  if (const auto* a = n.attribute("value_ints")) return {n.ints(a->ints)};
  if (const auto* a = n.attribute("value_float")) return {n.scalar(a->f, DType::f32)};
  if (const auto* a = n.attribute("value_floats")) return {n.constant(Weight::list(a->floats))};
  if (n.attribute("sparse_value") != nullptr) return {n.constant(n.tensor("sparse_value"))};
  support(n.attribute("value") != nullptr, "strings are not supported");
  return {n.constant(n.tensor("value"))};
}

Values constant_of_shape(SourceNode& n) {
  Value* const fill =
      n.attribute("value") != nullptr ? n.constant(n.tensor("value")) : n.scalar(0, DType::f32);
  return {n.expand(n.reshape(fill, {}), n.fixed_input(0).ints())};
}

Values range(SourceNode& n) {
  const double start = n.fixed_scalar(0);
  const double step = n.fixed_scalar(2);
  const double count = std::max(std::ceil((n.fixed_scalar(1) - start) / step), 0.0);
  require(count <= 1 << 26, "a range of {} elements is too long to be a constant", count);
  std::vector<double> values(static_cast<size_t>(count));
  for (size_t i = 0; i < values.size(); ++i) values[i] = start + static_cast<double>(i) * step;
  return {n.constant(Weight::list(std::move(values)).cast(n.input()->type.dtype))};
}

Values shape(SourceNode& n) {
  const Ints sizes = n.sizes();
  const int64_t start = clamped(n.integer("start", 0), n.rank());
  return {n.ints({sizes.begin() + start,
                  sizes.begin() + std::max(start, clamped(n.integer("end", n.rank()), n.rank()))})};
}

Values size(SourceNode& n) { return {n.constant(Weight::of(Ints{n.input()->type.size()}, {}))}; }
Values cast(SourceNode& n) { return {n.cast(n.input(), dtype_from(n.integer("to")))}; }
Values cast_like(SourceNode& n) { return {n.cast(n.input(), n.input(1)->type.dtype)}; }

Values reshape(SourceNode& n) {
  const Dims dims = reshaped(n.input()->type.dims, n.fixed_input(1).ints(), n.flag("allowzero"));
  return {n.reshape(n.input(), Type{.dims = dims}.sizes())};
}

Values flatten(SourceNode& n) {
  const Ints sizes = n.sizes();
  const int64_t axis = n.integer("axis", 1) == n.rank() ? n.rank() : n.axis(1);
  return {n.reshape(n.input(), {element_count(std::span(sizes).first(axis)),
                                element_count(std::span(sizes).subspan(axis))})};
}

Values squeeze(SourceNode& n) {
  const Ints axes = n.argument("axes", 1).value_or(Ints{});
  const std::vector<bool> named = axis_set(axes, n.rank());
  const Ints sizes = n.sizes();
  Ints kept;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    require(!named[axis] || sizes[axis] == 1, "cannot squeeze axis {} of {}", axis, to_string(sizes));
    if (axes.empty() ? sizes[axis] != 1 : !named[axis]) kept.push_back(sizes[axis]);
  }
  return {n.reshape(n.input(), kept)};
}

Values unsqueeze(SourceNode& n) {
  const Ints axes = n.argument("axes", 1).value_or(Ints{});
  const std::vector<bool> added = axis_set(axes, n.rank() + std::ssize(axes));
  Ints sizes = n.sizes();
  for (int64_t axis = 0; axis < std::ssize(added); ++axis) {
    if (added[axis]) sizes.insert(sizes.begin() + axis, 1);
  }
  return {n.reshape(n.input(), sizes)};
}

Values transpose(SourceNode& n) {
  const Ints axes = count_up(0, n.rank());
  return {n.transpose(n.input(), n.integers("perm", {axes.rbegin(), axes.rend()}))};
}

Values concat(SourceNode& n) { return {n.concat(n.inputs(), n.integer("axis"))}; }

Values split(SourceNode& n) {
  const int64_t axis = n.axis(0);
  Ints sizes = n.argument("split", 1).value_or(Ints{});
  if (sizes.empty()) {  // equal parts, of which the last may be smaller
    const int64_t total = n.sizes()[axis];
    const auto parts = static_cast<int64_t>(n.output_count());
    const int64_t each = ceil_div(total, parts);
    for (int64_t part = 0; part < parts; ++part)
      sizes.push_back(std::clamp<int64_t>(total - part * each, 0, each));
  }
  require(sizes.size() == n.output_count(), "{} sizes do not fit {} outputs", sizes.size(), n.output_count());
  return n.split(n.input(), axis, sizes);
}

Values slice(SourceNode& n) {
  const Ints starts = n.argument("starts", 1).value_or(Ints{});
  const Ints ends = n.argument("ends", 2).value_or(Ints{});
  const Ints axes = n.argument("axes", 3).value_or(count_up(0, std::ssize(starts)));
  const Ints given_steps = n.argument("steps", 4).value_or(Ints(starts.size(), 1));
  require(ends.size() == starts.size() && axes.size() == starts.size() && given_steps.size() == starts.size(),
          "starts, ends, axes and steps differ in length");
  axis_set(axes, n.rank());

  const Ints sizes = n.sizes();
  Ints begin(n.rank(), 0);
  Ints end = sizes;
  Ints steps(n.rank(), 1);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axis_in(axes[i], n.rank());
    const int64_t size = sizes[axis];
    steps[axis] = std::clamp(given_steps[i], -size - 1, size + 1);
    begin[axis] = clamped(starts[i], size);
    // Going backwards, the end may lie before the first element, which only a negative index can say.
    end[axis] = steps[axis] < 0 && ends[i] < -size ? -size - 1 : clamped(ends[i], size);
  }
  return {n.slice(n.input(), std::move(begin), std::move(end), std::move(steps))};
}

Values expand(SourceNode& n) { return {n.expand(n.input(), n.fixed_input(1).ints())}; }

Values tile(SourceNode& n) {
  const Ints repeats = n.fixed_input(1).ints();
  return {repeats == Ints(n.rank(), 1) ? n.input() : n.add("TileD", {n.input()}, {{"multiples", repeats}})};
}

// Padding that the vendor's operator lacks, as a gather: wrapping, and reflecting more than once.
Value* pad_by_index(SourceNode& n, Value* x, int64_t axis, int64_t before, int64_t after, bool reflect) {
  const int64_t size = x->type.dims[axis].value();
  require(size > 0 && std::max(before, after) <= 1 << 24, "cannot pad an axis of {} by {} and {}", size,
          before, after);
  const int64_t period = reflect ? std::max<int64_t>(2 * size - 2, 1) : size;
  Ints indices = count_up(-before, size + after);
  for (int64_t& index : indices) {
    index -= floor_div(index, period) * period;
    if (index >= size) index = period - index;
  }
  return n.gather(x, n.ints(std::move(indices)), axis);
}

Values pad(SourceNode& n) {
  const Ints given = n.argument("pads", 1).value_or(Ints{});
  const Ints axes = n.argument("axes", 3).value_or(count_up(0, n.rank()));
  require(given.size() == 2 * axes.size(), "{} pads do not fit {} axes", given.size(), axes.size());
  const std::string mode = n.text("mode", "constant");

  Value* x = n.input();
  Ints pads(2 * n.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axis_in(axes[i], n.rank());
    const int64_t size = x->type.dims[axis].value();
    // Negative pads cut, and may go on to cut what the other end adds.
    const int64_t total = (Dim(size) + given[i] + given[i + axes.size()]).value();
    require(total >= 0, "negative pads remove more than axis {} has", axis);
    const int64_t before = std::clamp<int64_t>(given[i], 0, total);
    const int64_t first = -std::clamp<int64_t>(given[i], -size, 0);
    const Range kept{first, first + std::min(size - first, total - before)};
    const int64_t after = total - before - kept.size();
    x = n.slice(x, axis, kept);
    const int64_t most = std::max(before, after);
    if (most > 0 && (mode == "wrap" || (mode == "reflect" && most >= kept.size()))) {
      x = pad_by_index(n, x, axis, before, after, mode == "reflect");
    } else {
      pads[2 * axis] = before;
      pads[2 * axis + 1] = after;
    }
  }

  Value* fill = n.attribute("value") != nullptr ? n.scalar_like(n.real("value", 0), x) : n.optional_input(2);
  const bool zero = fill == nullptr || fill->type.size() == 0 ||
                    (fill->constant() != nullptr && fill->constant()->at(0) == 0);
  return {n.pad(x, std::move(pads), mode, zero || mode != "constant" ? nullptr : n.reshape(fill, {}))};
}

Values center_crop_pad(SourceNode& n) {
  const Ints wanted = n.fixed_input(1).ints();
  const Ints axes = n.integers("axes", count_up(0, n.rank()));
  require(wanted.size() == axes.size(), "{} sizes do not fit {} axes", wanted.size(), axes.size());
  Ints pads(2 * axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t growth = (Dim(wanted[i]) - n.in(0).size(axes[i])).value();
    pads[i] = growth / 2;
    pads[i + axes.size()] = growth - growth / 2;
  }
  return n.import_as("Pad", {n.input(), n.ints(pads), nullptr, n.ints(axes)});
}

int64_t block_size(const SourceNode& n) {
  const int64_t block = n.integer("blocksize");
  require(n.rank() == 4 && block >= 1 && block < 1 << 20,
          "it needs an input of rank 4 and a positive blocksize");
  return block;
}

Values depth_to_space(SourceNode& n) {
  const int64_t block = block_size(n);
  const Ints x = n.sizes();
  const int64_t channels = x[1] / (block * block);
  Value* const y =
      n.text("mode", "DCR") == "DCR"
          ? n.transpose(n.reshape(n.input(), {x[0], block, block, channels, x[2], x[3]}), {0, 3, 4, 1, 5, 2})
          : n.transpose(n.reshape(n.input(), {x[0], channels, block, block, x[2], x[3]}), {0, 1, 4, 2, 5, 3});
  return {n.reshape(y, {x[0], channels, x[2] * block, x[3] * block})};
}

Values space_to_depth(SourceNode& n) {
  const int64_t block = block_size(n);
  const Ints x = n.sizes();
  Value* const blocks = n.reshape(n.input(), {x[0], x[1], x[2] / block, block, x[3] / block, block});
  const Ints order = n.text("mode", "DCR") == "DCR" ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4};
  return {n.reshape(n.transpose(blocks, order), {x[0], x[1] * block * block, x[2] / block, x[3] / block})};
}

constexpr Importer importers[] = {
    {"Cast", cast},
    {"CastLike", cast_like},
    {"CenterCropPad", center_crop_pad},
    {"Concat", concat},
    {"Constant", constant},
    {"ConstantOfShape", constant_of_shape},
    {"DepthToSpace", depth_to_space},
    {"Dropout", dropout},
    {"Expand", expand},
    {"Flatten", flatten},
    {"Pad", pad},
    {"Range", range},
    {"Reshape", reshape},
    {"Shape", shape},
    {"Size", size},
    {"Slice", slice},
    {"SpaceToDepth", space_to_depth},
    {"Split", split},
    {"Squeeze", squeeze},
    {"Tile", tile},
    {"Transpose", transpose},
    {"Unsqueeze", unsqueeze},
};

}  // namespace

std::span<const Importer> shape_importers() { return importers; }

}  // namespace omforge::onnx
