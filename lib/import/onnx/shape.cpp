// Constants, shapes, and operators that move elements.
#include "import/forms.h"
#include "import/onnx/node.h"

namespace omforge::onnx {
namespace {

// Python's rule for the end of a range.
int64_t place_in(int64_t index, int64_t size) {
  return std::clamp<int64_t>(index < 0 ? index + size : index, 0, size);
}

Values dropout(SourceNode& n) {
  const bool training = n.optional_input(2) != nullptr && n.fixed_scalar(2) != 0;
  support(!training || (n.optional_input(1) != nullptr && n.fixed_scalar(1) == 0),
          "dropout in training mode is random");
  if (!n.has_output(1)) return {n.input()};
  return {n.input(),
          n.expand(n.scalar(1, n.opset() < 10 ? n.input()->type.dtype : DType::boolean), n.shape())};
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
  return {n.expand(n.reshape(fill, {}), known_dims(*n.input()))};
}

Values range(SourceNode& n) { return {n.add("Range", n.inputs())}; }

Values shape(SourceNode& n) {
  const int64_t start = place_in(n.integer("start", 0), n.rank());
  const int64_t end = std::max(start, place_in(n.integer("end", n.rank()), n.rank()));
  const Dims sizes(n.shape().begin() + start, n.shape().begin() + end);
  if (all_known(sizes)) return {n.dims(sizes)};
  return {n.slice(n.add("Shape", {n.input()}, {{"dtype", info(DType::i64).api}}), 0, {start, end})};
}

Values size(SourceNode& n) { return {n.dim(product(n.shape()))}; }
Values cast(SourceNode& n) { return {n.cast(n.input(), dtype_from(n.integer("to")))}; }
Values cast_like(SourceNode& n) { return {n.cast(n.input(), n.input(1)->type.dtype)}; }

Values reshape(SourceNode& n) { return {n.reshape_by(n.input(), n.input(1), n.flag("allowzero"))}; }

Values flatten(SourceNode& n) {
  const Dims& dims = n.shape();
  const auto cut = dims.begin() + (n.integer("axis", 1) == n.rank() ? n.rank() : n.axis(1));
  return {n.reshape(n.input(), {product({dims.begin(), cut}), product({cut, dims.end()})})};
}

Values squeeze(SourceNode& n) { return {squeezed(n.in(0), n.argument("axes", 1).value_or(Ints{}))}; }

Values unsqueeze(SourceNode& n) { return {unsqueezed(n.in(0), n.argument("axes", 1).value_or(Ints{}))}; }

Values transpose(SourceNode& n) {
  const Ints axes = count_up(0, n.rank());
  return {n.transpose(n.input(), n.integers("perm", {axes.rbegin(), axes.rend()}))};
}

Values concat(SourceNode& n) { return {n.concat(n.inputs(), n.integer("axis"))}; }

Values split(SourceNode& n) {
  const int64_t axis = n.axis(0);
  Dims sizes = n.sizes_argument("split", 1).value_or(Dims{});
  if (sizes.empty()) {  // equal parts, of which the last may be smaller
    const Dim& total = n.shape()[axis];
    const auto parts = static_cast<int64_t>(n.output_count());
    const Dim each = (total + parts - 1) / parts;
    for (int64_t part = 0; part < parts; ++part) sizes.push_back(clamped(total - each * part, 0, each));
  }
  require(sizes.size() == n.output_count(), "{} sizes do not fit {} outputs", sizes.size(), n.output_count());
  return n.split(n.input(), axis, sizes);
}

Values slice(SourceNode& n) {
  const Dims starts = n.sizes_argument("starts", 1).value_or(Dims{});
  const Dims ends = n.sizes_argument("ends", 2).value_or(Dims{});
  const Ints axes = n.argument("axes", 3).value_or(count_up(0, std::ssize(starts)));
  const Ints given_steps = n.argument("steps", 4).value_or(Ints(starts.size(), 1));
  require(ends.size() == starts.size() && axes.size() == starts.size() && given_steps.size() == starts.size(),
          "starts, ends, axes and steps differ in length");
  axis_set(axes, n.rank());

  Dims begin(n.rank(), 0);
  Dims end = n.shape();
  Ints steps(n.rank(), 1);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axis_in(axes[i], n.rank());
    const Dim& size = n.shape()[axis];
    const int64_t longest = std::min(size.bounds().high, size.known() ? INT64_MAX - 1 : Dim::unlimited);
    steps[axis] = std::clamp(given_steps[i], -longest - 1, longest + 1);
    // Going backwards, a start before the first element still takes that, unlike Python's.
    begin[axis] = steps[axis] < 0 ? greatest(starts[i], 0 - size) : starts[i];
    end[axis] = ends[i];
    if (!size.known() || !begin[axis].known() || !end[axis].known()) continue;
    begin[axis] = place_in(begin[axis].value(), longest);
    // The end may then lie before the first element, which only a negative index can say.
    end[axis] =
        steps[axis] < 0 && ends[i].value() < -longest ? -longest - 1 : place_in(ends[i].value(), longest);
  }
  return {n.slice(n.input(), std::move(begin), std::move(end), std::move(steps))};
}

Values expand(SourceNode& n) { return {n.expand(n.input(), known_dims(*n.input(1)))}; }
Values tile(SourceNode& n) { return {n.add("Tile", n.inputs())}; }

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
  const Dims given = n.sizes_argument("pads", 1).value_or(Dims{});
  const Ints axes = n.argument("axes", 3).value_or(count_up(0, n.rank()));
  require(given.size() == 2 * axes.size(), "{} pads do not fit {} axes", given.size(), axes.size());
  const std::string mode = n.text("mode", "constant");

  Value* x = n.input();
  Dims pads(2 * n.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axis_in(axes[i], n.rank());
    const Dim size = x->type.dims[axis];
    Dim before = given[i];
    Dim after = given[i + axes.size()];
    if (!never_exceeds(0, before) || !never_exceeds(0, after)) {
      // Negative pads cut, and may go on to cut what the other end adds.
      const Dim total = size + before + after;
      require(total.bounds().high >= 0, "negative pads remove more than axis {} has", axis);
      const Dim first = clamped(0 - before, 0, size);
      before = clamped(before, 0, total);
      const Dim kept = least(size - first, total - before);
      after = total - before - kept;
      x = n.slice(x, axis, {first, first + kept});
    }
    const Dim most = greatest(before, after);
    const bool too_far = mode == "reflect" && (!most.known() || never_exceeds(x->type.dims[axis], most));
    if (most != 0 && (mode == "wrap" || too_far)) {
      x = pad_by_index(n, x, axis, before.value(), after.value(), mode == "reflect");
    } else {
      pads[2 * axis] = before;
      pads[2 * axis + 1] = after;
    }
  }

  Value* fill = n.attribute("value") != nullptr ? n.scalar_like(n.real("value", 0), x) : n.optional_input(2);
  const bool zero = fill == nullptr || fill->type.size() == 0 ||
                    (fill->constant() != nullptr && fill->constant()->at(0) == 0);
  return {n.pad(x, pads, mode, zero || mode != "constant" ? nullptr : n.reshape(fill, {}))};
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

template <auto move>
Values move_blocks(SourceNode& n) {
  return {move(n.in(0), n.integer("blocksize"), n.text("mode", "DCR") == "DCR")};
}

constexpr Importer importers[] = {
    {"Cast", cast},
    {"CastLike", cast_like},
    {"CenterCropPad", center_crop_pad},
    {"Concat", concat},
    {"Constant", constant},
    {"ConstantOfShape", constant_of_shape},
    {"DepthToSpace", move_blocks<depth_to_space>},
    {"Dropout", dropout},
    {"Expand", expand},
    {"Flatten", flatten},
    {"Pad", pad},
    {"Range", range},
    {"Reshape", reshape},
    {"Shape", shape},
    {"Size", size},
    {"Slice", slice},
    {"SpaceToDepth", move_blocks<space_to_depth>},
    {"Split", split},
    {"Squeeze", squeeze},
    {"Tile", tile},
    {"Transpose", transpose},
    {"Unsqueeze", unsqueeze},
};

}  // namespace

std::span<const Importer> shape_importers() { return importers; }

}  // namespace omforge::onnx
