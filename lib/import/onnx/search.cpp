// Operators whose results have as many elements as they find. They can run only while converting.
#include "import/onnx/node.h"

namespace omforge::onnx {
namespace {

const Weight& searched(const SourceNode& n, size_t slot) {
  if (const Weight* weight = n.input(slot)->constant()) return *weight;
  throw Error(Code::unsupported_operator,
              "the shape of its result depends on the data, and all shapes must be fixed",
              "export the model without this step, and do it in the application");
}

Ints true_places(const Weight& weight) {
  const Ints truth = weight.cast(DType::boolean).ints();
  Ints places;
  for (int64_t i = 0; i < std::ssize(truth); ++i) {
    if (truth[i] != 0) places.push_back(i);
  }
  return places;
}

Values non_zero(SourceNode& n) {
  const Ints places = true_places(searched(n, 0));
  const Ints sizes = n.sizes();
  const Ints strides = contiguous_strides(sizes);
  Ints indices;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    for (const int64_t place : places) indices.push_back(place / strides[axis] % sizes[axis]);
  }
  return {n.constant(Weight::of(std::move(indices), {n.rank(), std::ssize(places)}))};
}

// The input and the axis to work along. Without an axis, all the elements are in one row.
std::pair<Value*, int64_t> input_and_axis(SourceNode& n) {
  if (n.attribute("axis") != nullptr) return {n.input(), n.axis(0)};
  return {n.reshape(n.input(), {n.input()->type.size()}), 0};
}

Values compress(SourceNode& n) {
  const auto [x, axis] = input_and_axis(n);
  const Ints places = true_places(searched(n, 1));
  require(places.empty() || places.back() < x->type.dims[axis].value(),
          "the condition is longer than the data");
  return {n.gather(x, n.ints(places), axis)};
}

// The numbers of the slices along an axis, in groups of equal ones, by rising value. NaN comes last.
template <class T>
std::vector<Ints> equal_slices(const Weight& weight, int64_t axis) {
  const Extents extents = around_axis(weight.dims(), axis);
  const auto bytes = weight.bytes();
  std::map<std::vector<std::pair<bool, T>>, Ints> groups;
  for (int64_t slice = 0; slice < extents.length; ++slice) {
    std::vector<std::pair<bool, T>> key;
    for (int64_t i = 0; i < extents.outer * extents.inner; ++i) {
      const int64_t at = (i / extents.inner * extents.length + slice) * extents.inner + i % extents.inner;
      const T value = element<T>(bytes.get(), weight.dtype(), at);
      key.emplace_back(not_a_number(value), not_a_number(value) ? 0 : value);
    }
    groups[std::move(key)].push_back(slice);
  }
  std::vector<Ints> result;
  result.reserve(groups.size());
  for (auto& [key, group] : groups) result.push_back(std::move(group));
  return result;
}

Values unique(SourceNode& n) {
  searched(n, 0);
  const auto [x, axis] = input_and_axis(n);
  const Weight& weight = *x->constant();
  support(weight.dims()[axis] <= 1 << 26, "an axis of {} is too long to search", weight.dims()[axis]);
  std::vector<Ints> groups = with_arithmetic_type(
      weight.dtype(), [&, along = axis]<class T>(T) { return equal_slices<T>(weight, along); });
  if (!n.flag("sorted", true)) std::ranges::sort(groups);
  Ints firsts, counts;
  Ints group_of(weight.dims()[axis]);
  for (const Ints& group : groups) {
    for (const int64_t slice : group) group_of[slice] = std::ssize(firsts);
    firsts.push_back(group.front());
    counts.push_back(std::ssize(group));
  }
  Value* const indices = n.ints(firsts);
  return {n.gather(x, indices, axis), indices, n.ints(group_of), n.ints(counts)};
}

struct Box {
  float low[2], high[2];

  Box(const float* numbers, bool centred) {
    for (const int axis : {0, 1}) {
      const float a = numbers[axis];
      const float b = numbers[axis + 2];
      low[axis] = centred ? a - b / 2 : std::min(a, b);
      high[axis] = centred ? a + b / 2 : std::max(a, b);
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  // The intersection over the union.
  float overlap(const Box& other) const {
    float shared = 1;
    for (const int axis : {0, 1})
      shared *= std::max(std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]), 0.0F);
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }
};

Values non_max_suppression(SourceNode& n) {
  const Floats corners = searched(n, 0).floats();
  const Floats scores = searched(n, 1).floats();
  n.need_rank(1, 3);
  const Ints sizes = n.sizes(1);  // images, classes, boxes
  require(n.sizes(0) == Ints{sizes[0], sizes[2], 4}, "the boxes do not fit the scores");
  const auto setting = [&](size_t slot, double otherwise) {
    return n.optional_input(slot) != nullptr ? n.fixed_scalar(slot) : otherwise;
  };
  const double most = setting(2, 0);
  const double most_overlap = setting(3, 0);
  const double least_score = setting(4, -std::numeric_limits<double>::infinity());
  const bool centred = n.flag("center_point_box");

  Ints chosen;
  for (int64_t row = 0; row * sizes[2] < std::ssize(scores); ++row) {
    const int64_t image = row / sizes[1];
    const auto score = [&](int64_t box) { return scores[row * sizes[2] + box]; };
    Ints order = count_up(0, sizes[2]);
    std::erase_if(order, [&](int64_t box) { return !(score(box) > least_score); });
    std::ranges::stable_sort(order, std::greater{}, score);
    std::vector<Box> kept;
    for (const int64_t number : order) {
      if (static_cast<double>(kept.size()) >= most) break;
      const Box box(&corners[(image * sizes[2] + number) * 4], centred);
      if (std::ranges::any_of(kept, [&](const Box& other) { return box.overlap(other) > most_overlap; }))
        continue;
      kept.push_back(box);
      chosen.insert(chosen.end(), {image, row % sizes[1], number});
    }
  }
  return {n.constant(Weight::of(chosen, {std::ssize(chosen) / 3, 3}))};
}

constexpr Importer importers[] = {
    {"Compress", compress},
    {"NonMaxSuppression", non_max_suppression},
    {"NonZero", non_zero},
    {"Unique", unique},
};

}  // namespace

std::span<const Importer> search_importers() { return importers; }

}  // namespace omforge::onnx
