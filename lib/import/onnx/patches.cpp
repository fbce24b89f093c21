// Operators that see an image as a matrix, with a row for each tap of a window and a column for each
// position.
#include "import/onnx/node.h"

namespace omforge::onnx {
namespace {

struct Patches {
  Ints taps, positions;  // along each axis
  Windows windows;

  Patches(const SourceNode& n, const Ints& image, const Ints& window)
      : taps(window), windows(windows_of(n, image, window)) {
    for (int64_t axis = 0; axis < windows.rank; ++axis)
      positions.push_back(windows.positions(axis, image[axis]).value());
  }

  static Windows windows_of(const SourceNode& n, const Ints& image, const Ints& window) {
    const size_t axes = image.size();
    support(axes >= 1 && axes <= 3, "an image with {} axes is not supported", axes);
    require(window.size() == axes, "the window does not fit {} axes", axes);
    const auto per_axis = [&](Bytes name) {
      Ints values = n.integers(name, Ints(axes, 1));
      values.insert(values.begin(), 2, 1);
      return values;
    };
    return {window, per_axis("strides"), per_axis("dilations"), n.window_pads(axes)};
  }

  Ints matrix_sizes() const { return {element_count(taps), element_count(positions)}; }

  // For each element of the matrix, where it lies along one axis of the padded image.
  Term places(SourceNode& n, int64_t axis) const {
    const int64_t later = windows.rank - 1 - axis;
    const Term by_tap = (n.positions(taps[axis], later) * windows[axis].dilation).expand(taps);
    const Term by_position = (n.positions(positions[axis], later) * windows[axis].stride).expand(positions);
    return by_tap.reshape({element_count(taps), 1}) + by_position.reshape({element_count(positions)});
  }
};

// Adds each element to its place in the padded image, then cuts the padding off.
Values columns_to_image(SourceNode& n) {
  n.need_rank(0, 3);
  const Ints image = n.fixed_input(1).ints();
  const Patches patches(n, image, n.fixed_input(2).ints());
  const Ints x = n.sizes();
  const Ints matrix = patches.matrix_sizes();
  require(x[1] % matrix[0] == 0 && x[2] == matrix[1], "an input of {} does not fit {} taps at {} positions",
          to_string(x), matrix[0], matrix[1]);

  Ints padded{x[0], x[1] / matrix[0]};
  Term place = n.term(n.scalar(0, DType::i64));
  for (int64_t axis = 0; axis < std::ssize(image); ++axis) {
    padded.push_back(image[axis] + patches.windows[axis].pad_before + patches.windows[axis].pad_after);
    place = place * padded.back() + patches.places(n, axis);
  }
  const Ints rows{x[0] * padded[1], element_count(matrix)};
  const Values inputs{n.expand(n.scalar(0, n.dtype()), {rows[0], around_axis(padded, 1).inner}),
                      place.reshape({rows[1]}).expand(rows), n.reshape(n.input(), rows)};
  Term y = n.term(n.add("ScatterElements", inputs, {{"axis", 1}, {"reduction", "add"}})).reshape(padded);
  for (int64_t axis = 0; axis < std::ssize(image); ++axis) {
    const int64_t first = patches.windows[axis].pad_before;
    y = y.slice(axis + 2, {first, first + image[axis]});
  }
  return {y};
}

// Samples the matrix from the image, with each element moved by its offset, and multiplies it by the filter.
Values deformable_convolution(SourceNode& n) {
  enum Input : size_t { x, filter, offsets, bias, mask };
  support(n.rank() == 4 || n.rank() == 5, "an image of rank {} is not supported", n.rank());
  n.need_rank(filter, n.rank());
  const Ints sizes = n.sizes(x);
  const Ints filters = n.sizes(filter);
  const Ints image(sizes.begin() + 2, sizes.end());
  const Patches patches(n, image, {filters.begin() + 2, filters.end()});
  const int64_t axes = std::ssize(image);
  const int64_t taps = element_count(patches.taps);
  const int64_t positions = element_count(patches.positions);
  const int64_t groups = n.integer("group", 1);
  const int64_t offset_groups = n.integer("offset_group", 1);
  require(groups > 0 && offset_groups > 0 && offset_groups <= sizes[1], "the groups do not fit {} channels",
          sizes[1]);

  // Each group of offsets counts as an image of its own.
  Ints images = sizes;
  images[0] *= offset_groups;
  images[1] /= offset_groups;
  const Term moves = n.in(offsets).reshape({images[0], taps, axes, positions}).transposed();
  Values coordinates;
  for (int64_t axis = axes - 1; axis >= 0; --axis) {
    const Term regular = (patches.places(n, axis) - patches.windows[axis].pad_before)
                             .cast(n.dtype())
                             .reshape({taps, positions, 1});
    const Term place = moves.slice(3, {axis, axis + 1}) + regular;
    coordinates.push_back((place * 2 + 1) / image[axis] - 1);
  }
  Ints grid{images[0], taps, positions, axes};
  if (axes == 3) grid.insert(grid.begin() + 1, 1);
  const Values inputs{n.reshape(n.input(x), images), n.reshape(n.concat(coordinates, 3), grid)};
  Term matrix = n.term(n.add(axes == 2 ? "GridSampler2D" : "GridSampler3D", inputs))
                    .reshape({images[0], images[1], taps, positions});
  if (n.optional_input(mask) != nullptr)
    matrix = matrix * n.reshape(n.input(mask), {images[0], 1, taps, positions});

  const int64_t depth = filters[1] * taps;
  const Term weights = n.in(filter).reshape({groups, filters[0] / groups, depth});
  Term y = n.matmul(weights, matrix.reshape({sizes[0], groups, depth, positions}));
  if (n.optional_input(bias) != nullptr) y = y + n.reshape(n.input(bias), {groups, filters[0] / groups, 1});
  Ints result = patches.positions;
  result.insert(result.begin(), {sizes[0], filters[0]});
  return {y.reshape(result)};
}

constexpr Importer importers[] = {{"Col2Im", columns_to_image},
                                  {"DeformConv", widened<deformable_convolution>}};

}  // namespace

std::span<const Importer> patches_importers() { return importers; }

}  // namespace omforge::onnx
