// Operators that read an image at places that are data.
#include "core/sample.h"

#include "ops/lowering.h"
#include "ops/shapes.h"

namespace omforge {
namespace {

DType image_dtype(const Node& node, int64_t rank) {
  const Type& x = node.input_type(0);
  if (x.rank() != rank || product({x.dims.begin() + 2, x.dims.end()}) == 0)
    fail(Code::invalid_model, "{} cannot sample a tensor of {}", node.op->name, to_string(x.dims));
  need_short_floats(node, x.dtype);
  return common_dtype(node);
}

GridSample grid_settings(const Node& node) {
  using enum GridSample::Blend;
  using enum GridSample::Outside;
  return {.blend = option_named<GridSample::Blend>(
              node, "interpolation_mode", {{"nearest", nearest}, {"bilinear", linear}, {"bicubic", cubic}}),
          .outside = option_named<GridSample::Outside>(
              node, "padding_mode", {{"zeros", zeros}, {"border", border}, {"reflection", reflection}}),
          .align_corners = node.attr<bool>("align_corners")};
}

template <int64_t axes>
Types infer_grid(const Node& node) {
  const Dims& x = node.input_type(0).dims;
  const Dims& grid = node.input_type(1).dims;
  Type y{image_dtype(node, axes + 2)};
  if (grid.size() != x.size() || !may_equal(grid.back(), axes) || !may_equal(grid[0], x[0]))
    fail(Code::invalid_model, "a grid of {} does not fit an image of {}", to_string(grid), to_string(x));
  grid_settings(node);
  y.dims = {x[0], x[1]};
  y.dims.insert(y.dims.end(), grid.begin() + 1, grid.end() - 1);
  return {y};
}

void lower_grid(const Node& node, Lowering& out) {
  const Ints x = node.input_type(0).sizes();
  GridSample kernel = grid_settings(node);
  kernel.dtype = node.input_type(0).dtype;
  kernel.batch = x[0];
  kernel.channels = x[1];
  kernel.points = around_axis(node.output()->type.sizes(), 1).inner;
  kernel.rank = std::ssize(x) - 2;
  std::copy(x.begin() + 2, x.end(), kernel.size);
  out.emit(kernel, node);
}

bool takes_max(const Node& node) {
  return option_named<bool>(node, "pool_mode", {{"avg", false}, {"max", true}});
}

Types infer_regions(const Node& node) {
  constexpr int64_t most_samples = 1024;
  const Dims& regions = node.input_type(1).dims;
  const auto end_mode = node.attr<int64_t>("roi_end_mode");
  const auto height = node.attr<int64_t>("pooled_height");
  const auto width = node.attr<int64_t>("pooled_width");
  const DType dtype = image_dtype(node, 4);
  require(regions.size() == 2 && regions[1] == 5, "each region needs an image's number and four coordinates");
  require(height > 0 && width > 0, "cannot pool into {} by {} bins", height, width);
  support(node.input(2) == nullptr && (end_mode == 0 || end_mode == 2),
          "only ONNX's forms of ROIAlign are supported");
  support(node.attr<int64_t>("sample_num") <= most_samples, "a bin has at most {} samples a side",
          most_samples);
  takes_max(node);
  return {{dtype, {regions[0], node.input_type(0).dims[1], height, width}}};
}

void lower_regions(const Node& node, Lowering& out) {
  const Ints x = node.input_type(0).sizes();
  const Ints y = node.output()->type.sizes();
  out.emit(RoiAlign{.dtype = node.input_type(0).dtype,
                    .takes_max = takes_max(node),
                    .half_pixel = node.attr<int64_t>("roi_end_mode") == 2,
                    .scale = node.attr<float>("spatial_scale"),
                    .samples = std::max<int64_t>(node.attr<int64_t>("sample_num"), 0),
                    .batch = x[0],
                    .channels = x[1],
                    .regions = y[0],
                    .size = {x[2], x[3]},
                    .bins = {y[2], y[3]}},
           node);
}

// The sizes that the kernel needs are still to be filled in.
RegionPool pooling_settings(const Node& node) {
  const bool by_position = node.is("PSROIPooling");
  const auto scale = [&](const char* name) { return node.attr<float>(by_position ? "spatial_scale" : name); };
  const auto bins = [&](const char* name) { return node.attr<int64_t>(by_position ? "group_size" : name); };
  return {.dtype = image_dtype(node, 4),
          .by_position = by_position,
          .scale = {scale("spatial_scale_h"), scale("spatial_scale_w")},
          .bins = {bins("pooled_h"), bins("pooled_w")}};
}

Types infer_pooled_regions(const Node& node) {
  const RegionPool p = pooling_settings(node);
  const Dims& regions = node.input_type(1).dims;
  const Dim& given = node.input_type(0).dims[1];
  const Dim channels = p.by_position ? node.attr<int64_t>("output_dim") : given;
  require(regions.size() == 3 && regions[1] == 5, "the regions must be [lists, 5, length]");
  require(p.bins[0] > 0 && p.bins[1] > 0, "cannot pool into {} by {} bins", p.bins[0], p.bins[1]);
  require(!p.by_position || may_equal(channels * p.bins[0] * p.bins[1], given),
          "{} channels are not {} for each bin", given.str(), channels.str());
  return {{p.dtype, {regions[0] * regions[2], channels, p.bins[0], p.bins[1]}}};
}

void lower_pooled_regions(const Node& node, Lowering& out) {
  const Ints x = node.input_type(0).sizes();
  const Ints regions = node.input_type(1).sizes();
  RegionPool kernel = pooling_settings(node);
  kernel.batch = x[0];
  kernel.channels = x[1];
  kernel.lists = regions[0];
  kernel.length = regions[2];
  std::copy(x.begin() + 2, x.end(), kernel.size);
  out.emit(kernel, node);
}

// The points of a grid, and regions, are apart. So are the images, whether each has a grid or is named.
bool keeps_apart(const Node& node, size_t slot, int64_t axis) {
  return axis == 0 || (slot == 1 && node.has_attr("align_corners") && axis + 1 < node.input_type(1).rank());
}

constexpr OpDef op(std::string_view signature, auto infer, auto lower) {
  return {.signature = signature,
          .kind = Kind::sample,
          .infer = infer,
          .lower = lower,
          .keeps_apart = keeps_apart};
}

constexpr OpDef ops[] = {
    op("GridSampler2D(x, grid) -> (y) interpolation_mode='bilinear' padding_mode='zeros' align_corners=false",
       infer_grid<2>, lower_grid),
    op("GridSampler3D(x, grid) -> (y) interpolation_mode='bilinear' padding_mode='zeros' align_corners=false",
       infer_grid<3>, lower_grid),
    op("ROIAlign(features, rois, rois_n?) -> (y) spatial_scale=1.0 pooled_height=1 pooled_width=1 "
       "sample_num=2 "
       "roi_end_mode=0 pool_mode='avg'",
       infer_regions, lower_regions),
    op("ROIPooling(x, rois, roi_actual_num?) -> (y) pooled_h=1 pooled_w=1 spatial_scale_h=1.0 "
       "spatial_scale_w=1.0",
       infer_pooled_regions, lower_pooled_regions),
    op("PSROIPooling(x, rois) -> (y) output_dim=1 group_size=1 spatial_scale=1.0", infer_pooled_regions,
       lower_pooled_regions),
};

}  // namespace

std::span<const OpDef> sample_ops() { return ops; }

}  // namespace omforge
