// Convolution and pooling. The vendor has no forms with one spatial axis, so those get a height of 1.
#include <cmath>

#include "import/onnx/node.h"

namespace omforge::onnx {
namespace {

Value* lifted(SourceNode& n, Value* x) {
  const Ints sizes = x->type.sizes();
  return sizes.size() == 3 ? n.reshape(x, {sizes[0], sizes[1], 1, sizes[2]}) : x;
}

Value* lowered(SourceNode& n, Value* y) {
  const Ints sizes = y->type.sizes();
  return n.rank() == 3 ? n.reshape(y, {sizes[0], sizes[1], sizes[3]}) : y;
}

// The window attributes in the vendor's form: an entry for every axis of the lifted input, and pads in pairs.
struct Geometry {
  Value* x;
  Ints sizes, window, strides, dilations, pads;

  Geometry(SourceNode& n, const Ints& kernel) : x(lifted(n, n.input())), sizes(x->type.sizes()) {
    support(n.rank() >= 3 && n.rank() <= 5, "a window over a tensor of rank {} is not supported", n.rank());
    const size_t axes = n.rank() - 2;
    window = per_axis(n, "kernel_shape", kernel, 1);
    strides = per_axis(n, "strides", n.integers("strides", Ints(axes, 1)), 1);
    dilations = per_axis(n, "dilations", n.integers("dilations", Ints(axes, 1)), 1);
    const Ints given =
        n.text("auto_pad", "") == "VALID" ? Ints(2 * axes) : n.integers("pads", Ints(2 * axes));
    require(given.size() == 2 * axes, "pads has {} entries for {} axes", given.size(), axes);
    if (axes == 1) pads = {0, 0};
    for (size_t i = 0; i < axes; ++i) pads.insert(pads.end(), {given[i], given[i + axes]});
    Windows({window.begin() + 2, window.end()}, strides, dilations,
            Ints(pads.size()));  // refuses absurd ones
  }

  Ints per_axis(const SourceNode& n, Bytes name, Ints values, int64_t otherwise) const {
    require(std::ssize(values) == n.rank() - 2, "{} has {} entries for {} axes", name, values.size(),
            n.rank() - 2);
    values.insert(values.begin(), sizes.size() - values.size(), otherwise);
    return values;
  }

  int64_t reach(size_t axis) const { return (window[axis] - 1) * dilations[axis] + 1; }
  int64_t& before(size_t axis) { return pads[2 * axis - 4]; }
  int64_t& after(size_t axis) { return pads[2 * axis - 3]; }

  void share_pads(size_t axis, int64_t total, bool more_after) {
    before(axis) = more_after ? floor_div(total, 2) : total - floor_div(total, 2);
    after(axis) = total - before(axis);
  }

  void apply_auto_pad(const SourceNode& n) {
    const std::string mode = n.text("auto_pad", "");
    for (size_t axis = 2; axis < sizes.size() && mode.starts_with("SAME"); ++axis) {
      const int64_t covered = (ceil_div(sizes[axis], strides[axis]) - 1) * strides[axis] + reach(axis);
      share_pads(axis, std::max<int64_t>(covered - sizes[axis], 0), mode == "SAME_UPPER");
    }
  }
};

Geometry filter_geometry(SourceNode& n) {
  const Ints filter = n.sizes(1);
  require(n.rank(1) == n.rank() && n.rank() >= 3, "a filter of {} does not fit an input of {}",
          to_string(filter), to_string(n.sizes()));
  return {n, {filter.begin() + 2, filter.end()}};
}

Value* convolve(SourceNode& n, std::string_view op, Geometry& g, Attrs attrs = {}) {
  attrs.insert(attrs.end(), {{"strides", g.strides},
                             {"pads", g.pads},
                             {"dilations", g.dilations},
                             {"groups", n.integer("group", 1)}});
  return lowered(n, n.add(op, {g.x, lifted(n, n.input(1)), n.optional_input(2)}, std::move(attrs)));
}

Values conv(SourceNode& n) {
  Geometry g = filter_geometry(n);
  g.apply_auto_pad(n);
  return {convolve(n, n.rank() == 5 ? "Conv3D" : "Conv2D", g)};
}

Values conv_transpose(SourceNode& n) {
  Geometry g = filter_geometry(n);
  Ints extra = g.per_axis(n, "output_padding", n.integers("output_padding", Ints(n.rank() - 2)), 0);
  Ints wanted = n.integers("output_shape");
  if (std::ssize(wanted) == n.rank()) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty()) wanted = g.per_axis(n, "output_shape", wanted, 1);
  const std::string mode = n.text("auto_pad", "");

  Ints result{g.sizes[0], (n.input(1)->type.dims[1] * n.integer("group", 1)).value()};
  for (size_t axis = 2; axis < g.sizes.size(); ++axis) {
    const Dim full = Dim(g.sizes[axis] - 1) * g.strides[axis] + g.reach(axis) + extra[axis];
    if (!wanted.empty() || mode.starts_with("SAME")) {
      const int64_t total =
          (full - (wanted.empty() ? Dim(g.sizes[axis]) * g.strides[axis] : wanted[axis])).value();
      g.share_pads(axis, std::max<int64_t>(total, 0), mode == "SAME_UPPER");
      const int64_t missing =
          wanted.empty() ? 0 : std::max<int64_t>(-total, 0);  // a larger result grows at its end
      result.push_back((full - std::max<int64_t>(total, 0) + missing).value());
      extra[axis] += missing;
    } else {
      result.push_back((full - g.before(axis) - g.after(axis)).value());
    }
  }
  return {convolve(n, n.rank() == 5 ? "Conv3DTransposeD" : "Conv2DTransposeD", g,
                   {{"input_size", result}, {"output_padding", extra}})};
}

// The vendor's pooling has no dilation. Along each axis in turn, this combines a slice for each tap instead.
Value* pool_by_slices(SourceNode& n, Geometry& g, Value* x, std::string_view combine, double fill,
                      double beyond) {
  const Windows windows({g.window.begin() + 2, g.window.end()}, g.strides, g.dilations, g.pads);
  for (size_t axis = 2; axis < g.sizes.size(); ++axis) {
    const int64_t count =
        windows.positions(static_cast<int64_t>(axis) - 2, g.sizes[axis], n.flag("ceil_mode")).value();
    const int64_t span = (count - 1) * g.strides[axis] + 1;
    const auto pad = [&](int64_t before, int64_t after, double value) {
      Ints pads(2 * g.sizes.size());
      pads[2 * axis] = before;
      pads[2 * axis + 1] = after;
      x = n.pad(x, pads, "constant", n.scalar_like(value, x));
    };
    pad(g.before(axis), g.after(axis), fill);
    pad(0, std::max<int64_t>(span + g.reach(axis) - 1 - x->type.dims[axis].value(), 0), beyond);
    Value* result = nullptr;
    for (int64_t first = 0; first < g.reach(axis); first += g.dilations[axis]) {
      Value* const tap = n.slice(x, static_cast<int64_t>(axis), {first, first + span}, g.strides[axis]);
      result = result == nullptr ? tap : n.add(combine, {result, tap});
    }
    x = result;
  }
  return x;
}

Geometry pool_geometry(SourceNode& n) {
  Geometry g(n, n.integers("kernel_shape"));
  g.apply_auto_pad(n);
  return g;
}

bool is_dilated(const Geometry& g) { return g.dilations != Ints(g.sizes.size(), 1); }

Attrs pool_attrs(const Geometry& g, const Attrs& more) {
  Attrs attrs{{"ksize", g.window}, {"strides", g.strides}, {"pads", g.pads}};
  attrs.insert(attrs.end(), more.begin(), more.end());
  return attrs;
}

Values max_pool(SourceNode& n) {
  Geometry g = pool_geometry(n);
  const bool round_up = n.flag("ceil_mode");
  if (n.rank() == 5)
    return {n.add("MaxPool3D", {g.x},
                  pool_attrs(g, {{"dilation", g.dilations}, {"ceil_mode", round_up ? 1 : 0}}))};
  if (!is_dilated(g))
    return {lowered(n, n.add("MaxPoolV3", {g.x}, pool_attrs(g, {{"ceil_mode", round_up}})))};
  const DType dtype = g.x->type.dtype;
  const double lowest = is_float(dtype) ? -INFINITY : dtype == DType::i8 ? INT8_MIN : 0;
  return {lowered(n, pool_by_slices(n, g, g.x, "Maximum", lowest, lowest))};
}

Values average_pool(SourceNode& n) {
  Geometry g = pool_geometry(n);
  const bool round_up = n.flag("ceil_mode");
  const bool with_pads = n.flag("count_include_pad");
  if (is_dilated(g)) {
    Value* const ones = n.expand(n.scalar_like(1, g.x), {g.sizes.begin() + 2, g.sizes.end()});
    Ints one_plane = g.sizes;
    one_plane[0] = one_plane[1] = 1;
    Value* const cells = pool_by_slices(n, g, n.reshape(ones, one_plane), "Add", with_pads ? 1 : 0, 0);
    return {lowered(n, n.add("RealDiv", {pool_by_slices(n, g, g.x, "Add", 0, 0), cells}))};
  }
  if (n.rank() == 5)
    return {n.add("AvgPool3D", {g.x},
                  pool_attrs(g, {{"ceil_mode", round_up}, {"count_include_pad", with_pads}}))};
  return {lowered(
      n, n.add("AvgPoolV2", {g.x}, pool_attrs(g, {{"ceil_mode", round_up}, {"exclusive", !with_pads}})))};
}

Values global_average_pool(SourceNode& n) {
  return {n.reduce("Mean", n.input(), count_up(2, n.rank()), true)};
}
Values global_max_pool(SourceNode& n) { return {n.reduce("Max", n.input(), count_up(2, n.rank()), true)}; }

constexpr Importer importers[] = {
    {"AveragePool", average_pool},      {"Conv", conv},
    {"ConvTranspose", conv_transpose},  {"GlobalAveragePool", global_average_pool},
    {"GlobalMaxPool", global_max_pool}, {"MaxPool", max_pool},
};

}  // namespace

std::span<const Importer> window_importers() { return importers; }

}  // namespace omforge::onnx
