// Convolutions and matrix products: what the chip's cube unit runs.
#include "ops/cube.h"

#include <utility>

#include "core/cube.h"
#include "core/pool.h"
#include "ops/lowering.h"
#include "ops/shapes.h"
#include "support/error.h"

namespace omforge {
namespace {

// On int8 the result is the sum of (x - offset_x) * (w - offset_w), and padding adds nothing to it.
DType result_dtype(const Node& node) {
  if (node.input_type(0).dtype != DType::i8) {
    require(node.input(3) == nullptr && node.attr<int64_t>("offset_x") == 0, "only int8 has offsets");
    const DType dtype = common_dtype(node);
    need_short_floats(node, dtype);
    return dtype;
  }
  for (size_t slot = 1; slot < node.inputs().size(); ++slot) {
    const DType needed = slot == 2 ? DType::i32 : DType::i8;
    require(node.input(slot) == nullptr || node.input_type(slot).dtype == needed,
            "beside an int8 input, {} must be {}", node.op->inputs[slot].name, name_of(needed));
  }
  require(std::in_range<int8_t>(node.attr<int64_t>("offset_x")), "offset_x does not fit int8");
  return DType::i32;
}

void check_per_channel(const Node& node, const Dim& channels) {
  for (const size_t slot : {2, 3}) {
    const Value* list = node.input(slot);
    if (list == nullptr || (list->type.rank() == 1 && may_equal(list->type.dims[0], channels))) continue;
    fail(Code::invalid_model, "the {} has the shape {}, not [{}]", node.op->inputs[slot].name,
         to_string(list->type.dims), channels.str());
  }
}

int32_t zero_of(const Node& node) { return static_cast<int32_t>(node.attr<int64_t>("offset_x")); }

Windows windows_of(const Node& node) {
  const Ints filter = node.input_type(1).sizes();
  return {{filter.begin() + 2, filter.end()},
          node.attr<Ints>("strides"),
          node.attr<Ints>("dilations"),
          node.attr<Ints>("pads")};
}

// A transposed convolution is the gradient of the one with the same filter, so its channels change roles.
template <int64_t rank>
Types infer_convolution(const Node& node) {
  const Type& x = node.input_type(0);
  const Dims& filter = node.input_type(1).dims;
  const auto groups = node.attr<int64_t>("groups");
  const bool transposed = is_transposed_convolution(node);
  const bool fits = x.rank() == rank && std::ssize(filter) == rank && groups >= 1 && product(filter) != 0 &&
                    filter[0].value() % groups == 0 &&
                    may_equal(x.dims[1], transposed ? filter[0] : filter[1] * groups);
  if (!fits) {
    fail(Code::invalid_model, "a filter of {} in {} group(s) does not fit an input of {}", to_string(filter),
         groups, to_string(x.dims));
  }

  Type y{result_dtype(node), {x.dims[0], transposed ? filter[1] * groups : filter[0]}};
  check_per_channel(node, y.dims[1]);
  const Windows windows = windows_of(node);
  for (int64_t i = 0; i < windows.rank; ++i) {
    if (transposed) {
      const Window& window = windows[i];
      const auto& extra = node.attr<Ints>("output_padding");
      require(std::ssize(extra) == rank, "output_padding needs {} entries", rank);
      y.dims.push_back((x.dims[i + 2] - 1) * window.stride + window.place(0, window.size - 1) + 1 -
                       window.pad_after + extra[i + 2]);
    } else {
      y.dims.push_back(windows.positions(i, x.dims[i + 2]));
    }
  }
  return {y};
}

Filter filter_of(const Node& node) {
  const Type& type = node.input_type(1);
  const Ints sizes = type.sizes();
  const auto groups = node.attr<int64_t>("groups");
  Layout layout = type.layout;
  if (layout.plain()) {
    layout.format = layout.origin = type.rank() == 4 ? Format::nchw : Format::ncdhw;
    layout.groups = static_cast<int32_t>(groups);
  }
  require(layout.groups == groups, "the filter is laid out for {} groups, not {}", layout.groups, groups);
  const Storage storage(layout, sizes);
  Filter filter{
      .dtype = type.dtype,
      .inputs = storage.merged_groups() * sizes[1],
      .outputs = storage.merged_groups() * sizes[0] / groups,
      .group_stride = storage.axis(Role::G).stride,
      .input = storage.axis(Role::C),
      .output = storage.axis(Role::N),
      .stride = {storage.axis(Role::D).stride, storage.axis(Role::H).stride, storage.axis(Role::W).stride}};
  if (layout.format == Format::fractal_z_c04) std::ranges::copy(Ints{0, sizes[3], 1}, filter.stride);
  if (is_transposed_convolution(node)) {
    std::swap(filter.inputs, filter.outputs);
    std::swap(filter.input, filter.output);
  }
  return filter;
}

Placement taps_of(const Type& filter) {
  if (filter.layout.format != Format::fractal_z_c04) return {1};
  return Storage(filter.layout, filter.sizes()).axis(Role::W);
}

void lower_convolution(const Node& node, Lowering& out) {
  const auto finish = [&](auto kernel) {
    kernel.result = image_of(node.output()->type);
    kernel.image = image_of(node.input_type(0));
    kernel.filter = filter_of(node);
    kernel.bias = kernel.result.dtype;
    std::ranges::copy(windows_of(node).axes, kernel.window);
    out.emit(kernel, node);
  };
  const Dims& filter = node.input_type(1).dims;
  const bool transposed = is_transposed_convolution(node);
  const bool depthwise = !transposed && filter[1] == 1 && filter[0] == node.attr<int64_t>("groups");
  if (depthwise && is_float(node.output()->type.dtype))
    finish(Pool{.kind = Pool::Kind::weighted});
  else
    finish(Convolution{.transposed = transposed,
                       .zero = zero_of(node),
                       .groups = node.attr<int64_t>("groups"),
                       .taps = taps_of(node.input_type(1))});
}

// The last two dims of an input as the product sees them, and the dims before.
struct Factor {
  Dims batch;
  Dim rows, columns;
};

Factor factor_of(const Node& node, size_t slot) {
  const Dims& dims = node.input_type(slot).dims;
  require(dims.size() == 2 || (dims.size() > 2 && node.is("BatchMatMulV2")),
          "{} cannot take a tensor of rank {}", node.op->name, dims.size());
  Factor factor{{dims.begin(), dims.end() - 2}, dims.end()[-2], dims.back()};
  if (transposes(node, slot)) std::swap(factor.rows, factor.columns);
  return factor;
}

Types infer_product(const Node& node) {
  const Factor left = factor_of(node, 0);
  const Factor right = factor_of(node, 1);
  if (!may_equal(left.columns, right.rows)) {
    fail(Code::invalid_model, "cannot multiply a matrix of {} columns by one of {} rows", left.columns.str(),
         right.rows.str());
  }
  check_per_channel(node, right.columns);
  Type y{result_dtype(node), broadcast(left.batch, right.batch)};
  y.dims.insert(y.dims.end(), {left.rows, right.columns});
  return {y};
}

void lower_product(const Node& node, Lowering& out) {
  const Type& y = node.output()->type;
  MatMul kernel{.rows = y.dims.end()[-2].value(),
                .columns = y.dims.back().value(),
                .depth = depth_of(node),
                .bias = y.dtype,
                .zero = zero_of(node)};
  std::vector<Loop<3>> batch(y.rank() - 2);
  const auto matrix = [&](const Type& type, size_t array, bool transposed) {
    const std::vector<Placement> axes = placements(type);
    for (int64_t axis = 0; axis < type.rank() - 2; ++axis) {
      Loop<3>& loop = batch[axis + y.rank() - type.rank()];
      if (type.dims[axis] == 1) continue;
      loop.count = type.dims[axis].value();
      loop.stride[array] = axes[axis].stride;
    }
    return Matrix{type.dtype, axes.end()[transposed ? -1 : -2], axes.end()[transposed ? -2 : -1]};
  };
  kernel.result = matrix(y, 0, false);
  kernel.left = matrix(node.input_type(0), 1, transposes(node, 0));
  kernel.right = matrix(node.input_type(1), 2, transposes(node, 1));
  for (const Loop<3>& loop : batch) kernel.batch.add(loop);
  out.emit(kernel, node);
}

// Only on images of one pixel, which it also gives.
Types infer_fully_connected(const Node& node) {
  const Type& x = node.input_type(0);
  const Dim outputs = node.attr<int64_t>("num_output");
  support(x.rank() == 4 && x.dims[2] == 1 && x.dims[3] == 1 && !node.attr<bool>("transpose") &&
              node.attr<int64_t>("axis") == 1,
          "FullyConnection takes images of one pixel");
  require(node.input_type(1).dims == Dims{outputs, x.dims[1], 1, 1}, "the weights do not fit the input");
  check_per_channel(node, outputs);
  return {{result_dtype(node), {x.dims[0], outputs, 1, 1}}};
}

void lower_fully_connected(const Node& node, Lowering& out) {
  const auto matrix = [](const Type& type, size_t rows) {
    const std::vector<Placement> axes = placements(type);
    return Matrix{type.dtype, axes[rows], axes[1 - rows]};
  };
  const Type& y = node.output()->type;
  MatMul kernel{.rows = y.dims[0].value(),
                .columns = y.dims[1].value(),
                .depth = depth_of(node),
                .bias = y.dtype,
                .zero = zero_of(node)};
  kernel.result = matrix(y, 0);
  kernel.left = matrix(node.input_type(0), 0);
  kernel.right = matrix(node.input_type(1), 1);
  out.emit(kernel, node);
}

constexpr OpDef convolution(std::string_view signature, auto infer, auto lower) {
  return {.signature = signature,
          .kind = Kind::convolution,
          .infer = infer,
          .lower = lower,
          .keeps_apart = by_item};
}

constexpr OpDef ops[] = {
    convolution("Conv2D(x, filter, bias?, offset_w?) -> (y) strides=[1,1,1,1] pads=[0,0,0,0] "
                "dilations=[1,1,1,1] groups=1 data_format='NCHW' offset_x=0",
                infer_convolution<4>, lower_convolution),
    convolution(
        "Conv2DTransposeD(x, filter, bias?, offset_w?) -> (y) input_size=[] strides=[1,1,1,1] pads=[0,0,0,0] "
        "dilations=[1,1,1,1] groups=1 data_format='NCHW' output_padding=[0,0,0,0] offset_x=0",
        infer_convolution<4>, lower_convolution),
    convolution("Conv3D(x, filter, bias?, offset_w?) -> (y) strides=[1,1,1,1,1] pads=[0,0,0,0,0,0] "
                "dilations=[1,1,1,1,1] groups=1 data_format='NCDHW' offset_x=0",
                infer_convolution<5>, lower_convolution),
    convolution("Conv3DTransposeD(x, filter, bias?, offset_w?) -> (y) input_size=[] strides=[1,1,1,1,1] "
                "pads=[0,0,0,0,0,0] dilations=[1,1,1,1,1] groups=1 data_format='NCDHW' "
                "output_padding=[0,0,0,0,0] offset_x=0",
                infer_convolution<5>, lower_convolution),
    convolution("FullyConnection(x, w, b?, offset_w?) -> (y) num_output=0 transpose=false axis=1 offset_x=0",
                infer_fully_connected, lower_fully_connected),
    {"MatMulV2(x1, x2, bias?, offset_w?) -> (y) transpose_x1=false transpose_x2=false offset_x=0",
     Kind::product, infer_product, lower_product},
    {"BatchMatMulV2(x1, x2, bias?, offset_w?) -> (y) adj_x1=false adj_x2=false offset_x=0", Kind::product,
     infer_product, lower_product},
};

}  // namespace

bool is_cube(const Node& node) {
  return kind_of(node) == Kind::convolution || kind_of(node) == Kind::product;
}

bool is_transposed_convolution(const Node& node) { return node.has_attr("output_padding"); }

bool transposes(const Node& node, size_t slot) { return std::get<bool>(node.attrs[slot]); }

int64_t channel_axis(const Node& node) {
  return kind_of(node) == Kind::product ? node.output()->type.rank() - 1 : 1;
}

std::optional<int64_t> weight_axis(const Node& node) {
  if (kind_of(node) == Kind::product) return node.input_type(1).rank() - (transposes(node, 1) ? 2 : 1);
  if (!is_transposed_convolution(node)) return 0;
  return node.attr<int64_t>("groups") == 1 ? std::optional(1) : std::nullopt;
}

int64_t depth_of(const Node& node) {
  if (kind_of(node) == Kind::product) return usual_size(factor_of(node, 0).columns);
  return usual_size(product(node.input_type(1).dims) / node.output()->type.dims[1]);
}

Weight scaled_by_channel(const Node& node, const Floats& factors) {
  const Weight& weight = *node.input(1)->constant();
  const Ints& dims = weight.dims();
  Ints factor_dims(dims.size(), 1);
  if (const std::optional<int64_t> axis = weight_axis(node)) {
    factor_dims[*axis] = dims[*axis];
    return weight.scaled(factors, factor_dims);
  }
  // The filter is [inputs, outputs of one group], so an output's factor depends on its input's group too.
  const int64_t group_inputs = dims[0] / node.attr<int64_t>("groups");
  Floats spread;
  for (int64_t input = 0; input < dims[0]; ++input) {
    std::copy_n(factors.begin() + input / group_inputs * dims[1], dims[1], std::back_inserter(spread));
  }
  std::copy_n(dims.begin(), 2, factor_dims.begin());
  return weight.scaled(std::move(spread), factor_dims);
}

std::span<const OpDef> cube_ops() { return ops; }

}  // namespace omforge
