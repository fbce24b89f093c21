// Operators that read an image at places that are data, and those that make such places.
#include "import/onnx/node.h"

namespace omforge::onnx {
namespace {

// The kernels take one type throughout, and coordinates must not lose digits to the image's.
DType sampling_dtype(const SourceNode& n) {
  return n.dtype(0) == n.dtype(1) && size_of(n.dtype()) == 2 ? n.dtype() : DType::f32;
}

Values grid_sample(SourceNode& n) {
  support(n.rank() == 4 || n.rank() == 5, "sampling a tensor of rank {} is not supported", n.rank());
  support(n.dtype() != DType::f64, "sampling float64 is not supported");
  const DType dtype = sampling_dtype(n);
  const std::string mode = n.text("mode", "linear");
  Value* const y = n.add(n.rank() == 4 ? "GridSampler2D" : "GridSampler3D",
                         {n.cast(n.input(0), dtype), n.cast(n.input(1), dtype)},
                         {{"interpolation_mode", mode == "linear" || mode == "cubic" ? "bi" + mode : mode},
                          {"padding_mode", n.text("padding_mode", "zeros")},
                          {"align_corners", n.flag("align_corners")}});
  return {n.cast(y, n.dtype())};
}

Values roi_align(SourceNode& n) {
  n.need_rank(1, 2);
  Value* const images = n.in(2).cast(n.dtype(1)).reshape({n.shape(1)[0], 1});
  const bool half_pixel =
      n.opset() >= 16 && n.text("coordinate_transformation_mode", "half_pixel") == "half_pixel";
  return {n.add("ROIAlign", {n.input(), n.concat({images, n.input(1)}, 1)},
                {{"spatial_scale", n.real("spatial_scale", 1)},
                 {"pooled_height", n.integer("output_height", 1)},
                 {"pooled_width", n.integer("output_width", 1)},
                 {"sample_num", n.integer("sampling_ratio", 0)},
                 {"roi_end_mode", half_pixel ? 2 : 0},
                 {"pool_mode", n.text("mode", "avg")}})};
}

Values roi_pool(SourceNode& n) {
  n.need_rank(1, 2);
  const Ints bins = n.integers("pooled_shape");
  require(bins.size() == 2, "pooled_shape needs a height and a width");
  const float scale = n.real("spatial_scale", 1);
  const Term columns = n.in(1).transposed().reshape({1, 5, n.shape(1)[0]});
  return {n.add("ROIPooling", {n.input(), columns},
                {{"pooled_h", bins[0]},
                 {"pooled_w", bins[1]},
                 {"spatial_scale_h", scale},
                 {"spatial_scale_w", scale}})};
}

// The last column of the matrix, plus each other one times the coordinates along its axis.
Values affine_grid(SourceNode& n) {
  const Ints size = n.fixed_input(1).ints();
  const int64_t axes = std::ssize(size) - 2;
  require((axes == 2 || axes == 3) && n.sizes() == Ints{size[0], axes, axes + 1},
          "a matrix of {} does not fit an image of {}", to_string(n.sizes()), to_string(size));
  Ints spread(axes + 2, 1);
  spread.front() = size[0];
  spread.back() = axes;
  const auto column = [&](int64_t i) { return n.in(0).slice(2, {i, i + 1}).reshape(spread); };
  Term grid = column(axes);
  for (int64_t i = 0; i < axes; ++i) {
    const int64_t count = size.end()[-1 - i];
    const Term place = n.positions(count, i + 1, DType::f64) * 2;
    const Term coordinate =
        n.flag("align_corners") ? place / std::max<int64_t>(count - 1, 1) - 1 : (place + 1) / count - 1;
    grid = column(i).then("FusedMulAdd", coordinate.cast(n.dtype()), grid);
  }
  return {grid};
}

constexpr Importer importers[] = {
    {"AffineGrid", affine_grid},
    {"GridSample", grid_sample},
    {"MaxRoiPool", roi_pool},
    {"RoiAlign", roi_align},
};

}  // namespace

std::span<const Importer> sample_importers() { return importers; }

}  // namespace omforge::onnx
