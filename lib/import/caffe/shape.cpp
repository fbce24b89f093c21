// Layers that only move elements, or make them.
#include <utility>

#include "import/caffe/layer.h"
#include "import/forms.h"

namespace omforge::caffe {
namespace {

// The bottom's dims, with others in place of the axes from `first` up to `end`.
Dims spliced(const Layer& l, int64_t first, int64_t end, const Dims& others) {
  require(first >= 0 && first <= end && end <= l.rank(), "{} has no axes {} to {}", to_string(l.dims()),
          first, end - 1);
  Dims dims(l.dims().begin(), l.dims().begin() + first);
  dims.insert(dims.end(), others.begin(), others.end());
  dims.insert(dims.end(), l.dims().begin() + end, l.dims().end());
  return dims;
}

Values reshape(Layer& l) {
  const int64_t axis = std::clamp<int64_t>(l.integer("axis", 0), -99, 99);
  const int64_t count = std::min<int64_t>(l.integer("num_axes", -1), 99);
  const int64_t first = axis < 0 ? l.rank() + axis + 1 : axis;
  const Dims target = spliced(l, first, count == -1 ? l.rank() : first + count,
                              Sizes(l.param()["shape"].list<int64_t>("dim")));
  return {l.in().reshape(reshaped(l.dims(), target, false))};
}

Values flatten(Layer& l) {
  const int64_t first = l.axis(1);
  const int64_t end = std::max(l.axis(-1, "end_axis") + 1, first);
  return {l.in().reshape(spliced(l, first, end, {l.count(first, end)}))};
}

Values permute(Layer& l) {
  Ints order = l.integers("order");
  for (int64_t axis = 0; axis < l.rank(); ++axis) {
    if (std::ranges::count(order, axis) == 0) order.push_back(axis);
  }
  return {l.in().transpose(order)};
}

Values concat(Layer& l) { return {l.concat(l.inputs(), l.axis(l.integer("concat_dim", 1)))}; }

Values slice(Layer& l) {
  const int64_t axis = l.axis(l.integer("slice_dim", 1));
  const Dim length = l.dims()[axis];
  const auto parts = static_cast<int64_t>(l.tops());
  Dims sizes;
  Dim done = 0;
  for (const int64_t point : l.integers("slice_point")) sizes.push_back(point - std::exchange(done, point));
  sizes.push_back(length - done);
  if (!l.has("slice_point")) sizes.assign(parts, length / parts);
  require(std::ssize(sizes) == parts, "it has {} slice points for {} tops", sizes.size() - 1, parts);
  return l.split(l.in(), axis, sizes);
}

Values split(Layer& l) { return Values(l.tops(), l.bottom(0).value); }

Values crop(Layer& l) {
  const int64_t axis = l.axis(2);
  Ints offsets = l.integers("offset");
  if (offsets.size() <= 1) offsets.assign(l.rank() - axis, l.integer("offset", 0));
  require(l.rank(1) == l.rank() && std::ssize(offsets) == l.rank() - axis,
          "its bottoms and offsets differ in their number of axes");
  Dims begin(l.rank(), 0);
  Dims end = l.dims();
  for (int64_t i = axis; i < l.rank(); ++i) {
    begin[i] = offsets[i - axis];
    end[i] = begin[i] + l.dims(1)[i];
    require(offsets[i - axis] >= 0 && !never_exceeds(l.dims()[i] + 1, end[i]),
            "it cannot cut {} at {} out of {}", to_string(l.dims(1)), to_string(offsets),
            to_string(l.dims()));
  }
  return {l.slice(l.in(), begin, end, Ints(l.rank(), 1))};
}

Values tile(Layer& l) {
  Ints repeats(l.rank(), 1);
  repeats[l.axis(1)] = l.positive("tiles");
  return {l.add("TileD", {l.in()}, {{"multiples", repeats}})};
}

Values reverse(Layer& l) {
  Term y = l.in();
  for (const int64_t axis : l.has("axis") ? l.integers("axis") : Ints{0})
    y = y.slice(axis, {-1, -1 - y.dim(axis)}, -1);
  return {y};
}

Values shuffle_channels(Layer& l) { return {shuffled_channels(l.in(), l.positive("group", 1))}; }

Values parameter(Layer& l) { return {l.blob(0, l.param()["shape"].list<int64_t>("dim"))}; }

Values dummy_data(Layer& l) {
  const std::vector<Ints> shapes = listed_shapes(l.param());
  Floats values;
  for (const TextField& filler : l.param().fields) {
    if (filler.name != "data_filler") continue;
    support(filler.get<std::string_view>("type", "constant") == "constant", "its values are random");
    values.push_back(filler.get("value", 0.0F));
  }
  require(shapes.size() == 1 || shapes.size() == l.tops(), "it needs a shape for each top");
  values.resize(l.tops(), values.empty() ? 0 : values[0]);
  l.departs("makes an input of a constant DummyData", true);
  Values tops;
  for (size_t i = 0; i < l.tops(); ++i) tops.push_back(l.number(values[i]).expand(shapes[i % shapes.size()]));
  return tops;
}

// The last bottom says which images of the others to keep, so the batch depends on the data.
Values filter(Layer& l) {
  const size_t last = std::max<size_t>(l.bottoms(), 2) - 1;
  const Term kept = l.in(last).reshape({product(l.dims(last))}).then("NonZero");
  Values tops;
  for (size_t slot = 0; slot < last; ++slot)
    tops.push_back(l.gather(l.in(slot), kept.reshape({kept.dim(0)}), 0));
  return tops;
}

constexpr Importer importers[] = {
    {"Concat", concat, "concat_param axis concat_dim"},
    {"Crop", crop, "crop_param axis offset"},
    {"DummyData", dummy_data, "dummy_data_param shape num channels height width"},
    {"Filter", filter, "", false},
    {"Flatten", flatten, "flatten_param axis end_axis"},
    {"Parameter", parameter, "parameter_param shape", false},
    {"Permute", permute, "permute_param order"},
    {"Reshape", reshape, "reshape_param shape axis num_axes"},
    {"Reverse", reverse, "reverse_param axis"},
    {"ShuffleChannel", shuffle_channels, "shuffle_channel_param group"},
    {"Slice", slice, "slice_param axis slice_dim slice_point"},
    {"Split", split},
    {"Tile", tile, "tile_param axis tiles"},
};

}  // namespace

std::span<const Importer> shape_importers() { return importers; }

}  // namespace omforge::caffe
