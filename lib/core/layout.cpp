#include "core/layout.h"

#include <numeric>

namespace omforge {
namespace {

using enum Format;
constexpr size_t G = Role::G, N = Role::N, C = Role::C, D = Role::D, H = Role::H, W = Role::W;

// One axis of the stored array: a plain axis, the number of its blocks, or the place inside a block.
struct Factor {
  enum Part { whole, outer, inner, leading } part = whole;
  size_t role = 0;
  int64_t block = 0;    // a number, c0 or quarter_c0
  bool joined = false;  // to the factor before it, as one dim of the shape
};

constexpr int64_t c0 = -1;
constexpr int64_t quarter_c0 = -4;
constexpr Factor batch{Factor::leading, D};
constexpr Factor whole(size_t role) { return {Factor::whole, role}; }
constexpr Factor outer(size_t role, int64_t block) { return {Factor::outer, role, block}; }
constexpr Factor inner(size_t role, int64_t block) { return {Factor::inner, role, block}; }
constexpr Factor times(Factor factor) { return {factor.part, factor.role, factor.block, true}; }

constexpr size_t role_of(char letter) {
  return letter == 'N' ? N : letter == 'C' ? C : letter == 'D' ? D : letter == 'H' ? H : W;
}

struct FormatInfo {
  Format format;
  std::string_view name;
  bool blocked = false;
  size_t count = 0;
  Factor factors[8] = {};

  // A plain format's name lists its axes.
  constexpr FormatInfo(Format number, std::string_view text) : format(number), name(text) {
    for (const char letter : format == nd ? "DNC" : name) factors[count++] = whole(role_of(letter));
  }
  constexpr FormatInfo(Format number, std::string_view text, std::initializer_list<Factor> list)
      : format(number), name(text), blocked(true) {
    for (const Factor& factor : list) factors[count++] = factor;
  }
};

// clang-format off
constexpr FormatInfo formats[] = {
    {nd, "ND"}, {nchw, "NCHW"}, {nhwc, "NHWC"}, {chwn, "CHWN"}, {hwcn, "HWCN"},
    {ncdhw, "NCDHW"}, {ndhwc, "NDHWC"}, {dhwcn, "DHWCN"}, {dhwnc, "DHWNC"},
    {nc1hwc0, "NC1HWC0",
     {whole(N), outer(C, c0), whole(H), whole(W), inner(C, c0)}},
    {nc1hwc0_c04, "NC1HWC0_C04",
     {whole(N), outer(C, 4), whole(H), whole(W), inner(C, 4)}},
    {ndc1hwc0, "NDC1HWC0",
     {whole(N), whole(D), outer(C, c0), whole(H), whole(W), inner(C, c0)}},
    {fractal_nz, "FRACTAL_NZ",
     {batch, outer(C, c0), outer(N, 16), inner(N, 16), inner(C, c0)}},
    {fractal_zz, "FRACTAL_ZZ",
     {batch, outer(N, c0), outer(C, c0), inner(N, c0), inner(C, c0)}},
    {fractal_z, "FRACTAL_Z",
     {whole(G), times(outer(C, c0)), times(whole(H)), times(whole(W)), outer(N, 16), inner(N, 16), inner(C, c0)}},
    {fractal_z_3d, "FRACTAL_Z_3D",
     {whole(G), times(whole(D)), times(outer(C, c0)), times(whole(H)), times(whole(W)),
      outer(N, 16), inner(N, 16), inner(C, c0)}},
    {fractal_z_3d_transpose, "FRACTAL_Z_3D_TRANSPOSE",
     {whole(D), times(outer(N, c0)), times(whole(H)), times(whole(W)), outer(C, 16), inner(C, 16), inner(N, c0)}},
    {fractal_z_c04, "FRACTAL_Z_C04",  // W stands for the whole window
     {outer(W, quarter_c0), outer(N, 16), inner(N, 16), inner(W, quarter_c0), times(inner(C, 4))}},
    {c1hwncoc0, "C1HWNCoC0",
     {outer(C, c0), whole(H), whole(W), whole(N), inner(C, c0), inner(C, c0)}},
    {c1hwc0, "C1HWC0",
     {outer(N, c0), whole(H), whole(W), inner(N, c0)}},
};
// clang-format on

// By a format's number.
constexpr auto rows = [] {
  std::array<uint8_t, 256> result{};
  for (size_t row = 0; row < std::size(formats); ++row)
    result[static_cast<uint8_t>(formats[row].format)] = row;
  return result;
}();

const FormatInfo& info(Format format) { return formats[rows[static_cast<uint8_t>(format)]]; }

bool is_matrix(Format format) { return format == nd || info(format).factors[0].part == Factor::leading; }

inline size_t role_of_axis(const Layout& layout, size_t axis, size_t rank) {
  if (is_matrix(layout.format)) return axis + 1 == rank ? C : axis + 2 == rank ? N : D;
  if (layout.origin == nd) return axis == 0 ? C : N;  // a matrix as a filter
  const size_t role = role_of(info(layout.origin).name[axis]);
  return layout.format == fractal_z_c04 && role == H ? W : role;
}

}  // namespace

// Empty for a number, from a file, that is none of ours.
std::string_view name_of(Format format) { return info(format).format == format ? info(format).name : ""; }

std::optional<Format> find_format(std::string_view name) {
  const auto* found = std::ranges::find(formats, name, &FormatInfo::name);
  return found == std::end(formats) ? std::nullopt : std::optional(found->format);
}

bool is_blocked(Format format) { return info(format).blocked; }

bool Storage::suits(const Layout& layout, std::span<const int64_t> dims) {
  if (dims.size() > max_rank || is_blocked(layout.origin) || layout.groups < 1) return false;
  if (is_blocked(layout.format) && (layout.c0 < 4 || layout.c0 % 4 != 0)) return false;
  if (layout.format == nd) return layout.plain() && layout.groups == 1;
  if (is_matrix(layout.format)) return !dims.empty() && layout.groups == 1;
  if (dims.size() != (layout.origin == nd ? 2 : name_of(layout.origin).size())) return false;

  // Every element needs a place of its own.
  const FormatInfo& format = info(layout.format);
  const auto stores = [&](size_t role) {
    return std::any_of(format.factors, format.factors + format.count,
                       [&](const Factor& f) { return f.role == role; });
  };
  if (layout.groups > 1 && is_blocked(layout.format) && !stores(G)) return false;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const size_t role = role_of_axis(layout, axis, dims.size());
    if (dims[axis] != 1 && !stores(role)) return false;
    if (role == N && dims[axis] % layout.groups != 0) return false;
    if (role == C && layout.format == fractal_z_c04 && dims[axis] > 4) return false;
  }
  return true;
}

Storage::Storage(const Layout& layout, std::span<const int64_t> dims) : groups_(layout.groups) {
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    roles_[axis] = role_of_axis(layout, axis, dims.size());
    extents_[roles_[axis]] *= dims[axis];
  }
  if (groups_ > 1) extents_[N] /= groups_;

  // Neighbouring groups merge until they fill whole blocks of both inputs and outputs.
  const FormatInfo& format = info(layout.format);
  Offsets<Role::count> extents = extents_;
  if (!is_blocked(layout.format)) {
    extents[N] *= groups_;
    extents[G] = groups_;
  } else if (groups_ > 1) {
    const int64_t filling =
        std::lcm(layout.c0 / std::gcd(extents[C], layout.c0), 16 / std::gcd(extents[N], 16));
    merged_groups_ = std::min(groups_, filling);
    extents[C] *= merged_groups_;
    extents[N] *= merged_groups_;
    extents[G] = ceil_div(groups_, merged_groups_);
  }

  // From the innermost factor outwards, so that each stride is known.
  int64_t* const shape_end = std::end(shape_);
  int64_t* shape = shape_end;
  bool join = false;
  for (const Factor* factor = format.factors + format.count; factor-- != format.factors;) {
    Placement& axis = axes_[factor->role];
    const int64_t block = factor->block == c0           ? layout.c0
                          : factor->block == quarter_c0 ? layout.c0 / 4
                                                        : factor->block;
    int64_t count = extents[factor->role];
    if (factor->part == Factor::outer) {
      count = ceil_div(count, block);
      if (elements_ != block * axis.stride) axis = {axis.stride, block, elements_};
    } else {
      if (factor->part == Factor::inner) count = block;
      axis.stride += elements_;  // twice along a diagonal
    }
    elements_ *= count;

    if (factor->part == Factor::leading) {
      for (size_t i = dims.size(); i > 2; --i) *--shape = dims[i - 3];
    } else if (join) {
      *shape *= count;
    } else {
      *--shape = count;
    }
    join = factor->joined;
  }
  if (layout.plain()) shape = std::copy_backward(dims.begin(), dims.end(), shape_end);
  rank_ = std::copy(shape, shape_end, shape_) - shape_;

  if (!is_blocked(layout.format)) axes_[G].stride = extents_[N] * axes_[N].stride;
}

Offsets<Role::count> Storage::by_role(std::span<const int64_t> strides) const {
  Offsets<Role::count> result{};
  for (size_t axis = 0; axis < strides.size(); ++axis) result[roles_[axis]] = strides[axis];
  return result;
}

void Storage::packing(const Copy& base, std::span<const int64_t> strides,
                      std::span<const int64_t> scale_strides, Callback<const Copy&> visit) const {
  const Offsets<Role::count> plain = by_role(strides);
  const Offsets<Role::count> scale = by_role(scale_strides);
  const Offsets<3> next_group{0, extents_[N] * plain[N], extents_[N] * scale[N]};

  // One pass for each place on the diagonal of the merged filters.
  for (int64_t place = 0; place < merged_groups_; ++place) {
    CopyAxis axes[Role::count];
    axes[G] = {.count = ceil_div(groups_ - place, merged_groups_),
               .dst = axes_[G],
               .src = {merged_groups_ * next_group[Copy::src]},
               .scale_stride = merged_groups_ * next_group[Copy::scale]};
    size_t used = 1;
    for (const size_t role : {N, C, D, H, W}) {
      const int64_t first = role == N || role == C ? place * extents_[role] : 0;
      if (extents_[role] == 1 && first == 0) continue;
      axes[used++] = {extents_[role], axes_[role].from(first), {plain[role]}, scale[role]};
    }
    Copy group = base;
    group.nest.start = advance(base.nest.start, next_group, place);
    for_each_copy(group, {axes, used}, visit);
  }
}

void Storage::unpacking(const Copy& base, std::span<const int64_t> strides,
                        Callback<const Copy&> visit) const {
  const auto reversed = [](Copy copy) {
    std::swap(copy.nest.start[Copy::dst], copy.nest.start[Copy::src]);
    for (Loop<3>& loop : copy.nest.loops) std::swap(loop.stride[Copy::dst], loop.stride[Copy::src]);
    return copy;
  };
  packing(reversed(base), strides, {}, [&](const Copy& copy) { visit(reversed(copy)); });
}

}  // namespace omforge
