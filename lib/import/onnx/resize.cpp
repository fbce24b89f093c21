// Resize and Upsample. Their many settings come down to a table for each axis: which places of the source
// make up each place of the result. Where the tables are those of a vendor operator, that is used; otherwise
// they become gathers. So no setting is lost, as some are in the vendor's parser.
#include "import/onnx/quantized.h"
#include "import/onnx/resize_settings.h"

namespace omforge::onnx {
namespace {

using namespace resizing;

const Weight* given(const SourceNode& n, size_t slot) {
  const Value* input = n.optional_input(slot);
  return input != nullptr && input->type.size() > 0 ? &n.fixed_input(slot) : nullptr;
}

// With keep_aspect_ratio_policy, the sizes are a box that one common scale must fit in or cover.
void keep_aspect_ratio(const SourceNode& n, const std::vector<Axis*>& named) {
  const std::string policy = n.text("keep_aspect_ratio_policy", "stretch");
  if (policy == "stretch") return;
  const auto [least, most] = std::ranges::minmax(named, {}, &Axis::scale);
  const float scale = policy == "not_larger" ? least->scale : most->scale;
  for (Axis* axis : named) {
    axis->scale = scale;
    axis->to = truncate<int64_t>(std::round(scale * static_cast<float>(axis->from)));
  }
}

// Each tap of a place takes a gather, with an index for every place.
bool can_tabulate(const Axis& axis, double reach) {
  return reach <= 4096 && static_cast<double>(axis.to) * std::max(2 * reach, 1.0) <= 1 << 26;
}

std::vector<Axis> axes_of(const SourceNode& n, const Settings& settings) {
  std::vector<Axis> axes;
  for (const int64_t size : n.sizes()) axes.push_back({size, size});
  std::vector<Axis*> named;
  for (const int64_t axis : n.integers("axes", count_up(0, n.rank())))
    named.push_back(&axes[axis_in(axis, n.rank())]);

  const AttributeProto* listed = n.attribute("scales");
  const Weight* scale_input = given(n, n.opset() < 11 ? 1 : 2);
  const Floats scales = listed != nullptr        ? listed->floats
                        : scale_input != nullptr ? scale_input->floats()
                                                 : Floats{};
  const Ints sizes = given(n, 3) != nullptr ? given(n, 3)->ints() : Ints{};
  const Floats region = settings.crops() && given(n, 1) != nullptr ? given(n, 1)->floats() : Floats{};
  require((sizes.empty() ? scales.size() : sizes.size()) == named.size() &&
              (region.empty() || region.size() == 2 * named.size()),
          "the scales, sizes or region do not fit {} axes", named.size());
  for (size_t i = 0; i < named.size(); ++i) {
    Axis& axis = *named[i];
    if (!region.empty()) std::tie(axis.start, axis.end) = std::pair(region[i], region[i + named.size()]);
    const auto from = static_cast<float>(axis.from);
    axis.scale = sizes.empty() ? scales[i] : static_cast<float>(sizes[i]) / from;
    axis.to = sizes.empty() ? truncate<int64_t>(axis.scale * from) : sizes[i];
    if (axis.from == 0) axis.scale = 1;  // as for the masks of a picture in which nothing was found
  }
  if (!sizes.empty()) keep_aspect_ratio(n, named);
  for (const Axis& axis : axes) {
    if (axis.unchanged()) continue;
    require(axis.from > 0 && axis.scale > 0 && axis.to >= 0, "cannot resize an axis of {} to {}", axis.from,
            axis.to);
    support(can_tabulate(axis, settings.reach(axis)),
            "resizing an axis of {} to {} would need too large a table", axis.from, axis.to);
  }
  return axes;
}

bool samples_alike(const Settings& settings, const Axis& axis, const Sampling& sampling) {
  Taps taps;
  for (int64_t position = 0; position < axis.to; ++position) {
    const auto [low, high, weight] = sampling.at(position, axis.from, axis.to);
    settings.find_taps(axis, position, taps);
    for (const Tap& theirs : {Tap{low, 1 - weight}, Tap{high, weight}}) {
      const auto ours = std::ranges::find(taps, theirs.index, &Tap::index);
      (ours == taps.end() ? taps.emplace_back(Tap{theirs.index, 0}) : *ours).weight -= theirs.weight;
    }
    // The two ways to compute a place differ by a rounding of it.
    const float tolerance = std::min(4e-7F * static_cast<float>(high + 1), 0.1F);
    if (std::ranges::any_of(taps, [&](const Tap& tap) { return std::abs(tap.weight) > tolerance; }))
      return false;
  }
  return true;
}

Value* add_resize(SourceNode& n, Value* x, const Dims& size, const Sampling& sampling) {
  return n.add(sampling.bilinear ? "ResizeBilinearV2" : "ResizeNearestNeighborV2",
               {x, n.cast(n.dims(size), DType::i32)},
               {{"align_corners", sampling.align_corners}, {"half_pixel_centers", sampling.half_pixel}});
}

Value* resize_by_vendor(SourceNode& n, Value* x, const Settings& settings, const Axis& rows,
                        const Axis& columns) {
  if (std::max(rows.to, columns.to) > 1 << 20) return nullptr;  // too many places to compare
  for (const bool bilinear : {false, true}) {
    for (const Sampling sampling :
         {Sampling{bilinear}, Sampling{bilinear, false, true}, Sampling{bilinear, true, false}}) {
      if (!samples_alike(settings, rows, sampling) || !samples_alike(settings, columns, sampling)) continue;
      return add_resize(n, x, {rows.to, columns.to}, sampling);
    }
  }
  return nullptr;
}

// A list along one axis of x, ready to be broadcast against it.
template <class T>
Value* along(SourceNode& n, const Value* x, int64_t axis, std::vector<T> values) {
  Ints dims(x->type.rank() - axis, 1);
  dims[0] = std::ssize(values);
  return n.constant(Weight::of(std::move(values), dims));
}

// The first tap of each place, then the second, and so on. One that a place lacks has no weight, and reads
// what its first does: 0 times a NaN or an infinity from elsewhere would spoil the place.
struct Table {
  std::vector<Ints> indices;
  std::vector<Floats> weights;
  std::vector<Bool> covered;  // whether a place has any

  Table(const Settings& settings, const Axis& axis) : indices{Ints(axis.to)}, weights{Floats(axis.to)} {
    Taps taps;
    for (int64_t position = 0; position < axis.to; ++position) {
      settings.find_taps(axis, position, taps);
      covered.push_back(cast<Bool>(taps.size()));
      for (size_t round = 0; round < taps.size(); ++round) {
        if (round == indices.size()) indices.push_back(indices.front()), weights.emplace_back(axis.to);
        indices[round][position] = taps[round].index;
        weights[round][position] = taps[round].weight;
      }
      for (size_t round = taps.size(); round < indices.size(); ++round)
        indices[round][position] = indices.front()[position];
    }
  }
};

// Uses up the table's indices and weights.
Value* resize_by_gathers(SourceNode& n, Value* x, int64_t axis, Table& table) {
  Value* sum = nullptr;
  for (size_t round = 0; round < table.indices.size(); ++round) {
    Value* term = n.gather(x, n.ints(std::move(table.indices[round])), axis);
    if (table.indices.size() > 1)
      term = n.add("Mul", {term, n.cast(along(n, x, axis, std::move(table.weights[round])), x->type.dtype)});
    sum = sum == nullptr ? term : n.add("Add", {sum, term});
  }
  return sum;
}

// The height and width of a picture's result, if the settings say no more than these do.
std::optional<Dims> picture_size(const SourceNode& n, bool whole_scales_only) {
  const Dims& x = n.shape();
  const Value* sizes = n.optional_input(3);
  if (sizes != nullptr && sizes->type.size() == 4) {
    const Dims to = known_dims(*sizes);
    const auto is_multiple = [&](size_t axis) {
      return x[axis] != 0 && (to[axis] / x[axis]).known() && to[axis] % x[axis] == 0;
    };
    if (to[0] != x[0] || to[1] != x[1] || (whole_scales_only && !(is_multiple(2) && is_multiple(3))))
      return {};
    return Dims{to[2], to[3]};
  }
  const Weight* listed = given(n, n.opset() < 11 ? 1 : 2);
  const Floats scales = listed != nullptr ? listed->floats() : Floats{};
  const auto is_whole = [](float scale) { return scale >= 1 && scale <= 1024 && scale == std::floor(scale); };
  if (scales.size() != 4 || scales[0] != 1 || scales[1] != 1 || !std::ranges::all_of(scales, is_whole))
    return {};
  return Dims{x[2] * truncate<int64_t>(scales[2]), x[3] * truncate<int64_t>(scales[3])};
}

// Without sizes there are no tables to compare, so only the usual settings are known to be the vendor's.
Value* resize_any_size(SourceNode& n, const Settings& settings) {
  const bool is_picture = n.rank() == 4 && is_float(n.dtype()) && n.dtype() != DType::f64;
  if (!is_picture || n.attribute("axes") != nullptr ||
      n.text("keep_aspect_ratio_policy", "stretch") != "stretch")
    return nullptr;
  const std::optional<Dims> size = picture_size(n, n.text("mode", "nearest") == "nearest");
  const std::optional<Sampling> sampling = size ? settings.as_sampling(*size) : std::nullopt;
  return sampling ? add_resize(n, n.input(), *size, *sampling) : nullptr;
}

Values resize(SourceNode& n) {
  const Settings settings(n);
  const Value* sizes = n.optional_input(3);
  if (!n.input()->type.fixed() || (sizes != nullptr && sizes->constant() == nullptr)) {
    if (Value* y = resize_any_size(n, settings)) return {y};
  }
  const std::vector<Axis> axes = axes_of(n, settings);
  const DType dtype = n.input()->type.dtype;
  Value* x =
      is_float(dtype) || n.text("mode", "nearest") == "nearest" ? n.input() : n.cast(n.input(), DType::f32);

  const bool is_picture =
      n.rank() == 4 && axes[0].unchanged() && axes[1].unchanged() && is_float(dtype) && dtype != DType::f64;
  if (is_picture && !std::ranges::all_of(axes, &Axis::unchanged)) {
    if (Value* y = resize_by_vendor(n, x, settings, axes[2], axes[3])) return {y};
  }
  Value* inside = nullptr;
  for (int64_t axis = 0; axis < n.rank(); ++axis) {
    if (axes[axis].unchanged()) continue;
    Table table(settings, axes[axis]);
    x = resize_by_gathers(n, x, axis, table);
    if (!settings.crops()) continue;
    inside = n.add("LogicalAnd", {along(n, x, axis, table.covered),
                                  inside != nullptr ? inside : n.scalar(1, DType::boolean)});
  }
  if (inside != nullptr)
    x = n.add("SelectV2", {inside, x, n.scalar_like(n.real("extrapolation_value", 0), x)});
  if (x->type.dtype == dtype) return {x};
  // A cubic overshoots, so pixels must saturate.
  if (size_of(dtype) <= 2) return {quantized(n.term(x), nullptr, nullptr, dtype)};
  return {n.cast(n.add("Round", {x}), dtype)};
}

constexpr Importer importers[] = {{"Resize", resize}, {"Upsample", resize}};

}  // namespace

std::span<const Importer> resize_importers() { return importers; }

}  // namespace omforge::onnx
