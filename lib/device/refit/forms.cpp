#include "device/refit/forms.h"

#include "exec/builder.h"
#include "ops/cube.h"
#include "passes/fuse_weights.h"

namespace omforge::refitting {
namespace {

// The orders in which the compiler may have put an operand's axes.
std::vector<Ints> possible_orders(const Operand& operand, const CompiledOp& op, const Place& place) {
  const Ints& dims = operand.weight().dims();
  const Ints same = count_up(0, std::ssize(dims));
  if (kind_of(*operand.node) == Kind::product && operand.slot < 2) {
    Ints swapped = same;  // a fused op does not tell whether it transposes
    std::swap(swapped.end()[-1], swapped.end()[-2]);
    return {same, swapped};
  }
  if (kind_of(*operand.node) != Kind::convolution || operand.slot != 1) return {same};
  if (op.is_cube() && op.is_transposed_convolution() != is_transposed_convolution(*operand.node)) return {};
  if (place.origin == Format::dhwcn && dims.size() == 5) return {{2, 3, 4, 1, 0}};
  if (place.origin != Format::hwcn || dims.size() != 4) return {same};
  if (dims[1] == 1) return {{2, 3, 1, 0}, {2, 3, 0, 1}};  // a depthwise filter has two conventions
  return {{2, 3, 1, 0}};
}

// Those that give the place's dims. A filter may also have become a matrix, or the reverse.
std::vector<Ints> orders(const Operand& operand, const CompiledOp& op, const Place& place) {
  if (operand.weight().size() != place.size()) return {};
  std::vector<Ints> result = possible_orders(operand, op, place);
  std::erase_if(result, [&](const Ints& order) {
    const Ints dims = operand.weight().transposed(order).dims();
    const bool flattened = is_cube(*operand.node) && std::min(dims.size(), place.dims.size()) == 2 &&
                           dims.front() == place.dims.front();
    return without_ones(dims) != without_ones(place.dims) && !flattened;
  });
  return result;
}

Weight arranged(const Weight& weight, const Ints& order) {
  return std::ranges::is_sorted(order) ? weight : weight.transposed(order);
}

// The compiler's BNInferenceD computes (x + shift) * factor.
std::vector<Form> precomputed_batch_norm(const Node& node) {
  if (!as_affine(node, *node.input(0), 1)) return {};
  const auto shift = [](const Node& version) {
    Affine affine = *as_affine(version, *version.input(0), 1);
    std::ranges::transform(affine.offsets, affine.factors, affine.offsets.begin(), std::divides{});
    return Weight::list(std::move(affine.offsets));
  };
  const auto factor = [](const Node& version) {
    return Weight::list(as_affine(version, *version.input(0), 1)->factors);
  };
  const Operand scale{&node, 1}, offset{&node, 2}, mean{&node, 3}, variance{&node, 4};
  return {{&node, shift, {offset, mean, scale, variance}, true}, {&node, factor, {scale, variance}, true}};
}

Weight reciprocal_of_divisor(const Node& division) {
  Floats values = division.input(1)->constant()->floats();
  for (float& value : values) value = 1 / value;
  return Weight::list(std::move(values));
}

// The nodes after a convolution or product that only scale and shift its channels, one step at a time.
class Absorption {
 public:
  explicit Absorption(const Node& cube) : cube_(cube), result_(cube.output()) {
    if (const Value* bias = cube.input(2)) affine_.offsets = bias->constant()->floats();
  }

  // After `count` steps, which the counterpart of this node has been seen to allow.
  Absorption(const Node& cube, int count) : Absorption(cube) {
    while (count-- > 0) ensure(step() != nullptr, "two versions of a network fold differently");
  }

  // Takes in the next node and returns it, or null if there is none that folds.
  const Node* step() {
    while (result_->uses.size() == 1) {
      const Value& x = *result_;
      const Node& next = *x.uses.front().node;
      if (next.outputs.empty()) break;
      result_ = next.output();
      if (kind_of(next) == Kind::view && keeps_channels(x.type, result_->type)) continue;
      const bool by_columns = kind_of(cube_) == Kind::product;
      const std::optional<Affine> more = as_affine(next, x, by_columns ? x.type.rank() - 1 : 1);
      if (!more) break;
      affine_ = affine_.then(*more);
      return &next;
    }
    return nullptr;
  }

  Weight filter() const {
    return affine_.factors.empty() ? *cube_.input(1)->constant() : scaled_by_channel(cube_, affine_.factors);
  }
  Weight bias() const { return Weight::list(affine_.offsets); }
  bool has_bias() const { return !affine_.offsets.empty(); }

 private:
  bool keeps_channels(const Type& from, const Type& to) const {
    if (to.rank() < 2) return false;
    if (kind_of(cube_) == Kind::product) return from.dims.back() == to.dims.back();
    return from.dims[0] == to.dims[0] && from.dims[1] == to.dims[1];
  }

  const Node& cube_;
  const Value* result_;
  Affine affine_;
};

bool is_factor(const Operand& operand) {
  if (operand.node->is("BatchNorm")) return operand.slot == 1 || operand.slot == 4;
  return operand.node->is("Mul") || operand.node->is("RealDiv");
}

}  // namespace

std::optional<Weight> Form::stored(const Node& version, const Place& place) const {
  return place.store(derive(version),
                     kind_of(*node) == Kind::convolution ? node->attr<int64_t>("groups") : 1);
}

std::vector<Form> own_forms(const Node& node, const CompiledOp& op, const Place& place) {
  if (node.is("BatchNorm") && op.has_precomputed_batch_norm()) return precomputed_batch_norm(node);
  std::vector<Form> forms;
  for (const Operand& operand : operands_of(node)) {
    if (!is_float(operand.weight().dtype())) continue;
    for (const Ints& order : orders(operand, op, place)) {
      const auto derive = [order, slot = operand.slot](const Node& version) {
        return arranged(*version.input(slot)->constant(), order);
      };
      forms.push_back({&node, derive, {operand}});
      if (node.is("RealDiv") && operand.slot == 1)
        forms.push_back({&node, reciprocal_of_divisor, {operand}, true});
    }
  }
  return forms;
}

std::vector<Fold> folds(const Node& node, const CompiledOp& op, const Place& filter,
                        const std::function<bool(const Operand&)>& apart) {
  const Value* own_bias = node.input(2);
  if (!is_cube(node) || node.input(1)->constant() == nullptr) return {};
  if (own_bias != nullptr && (own_bias->constant() == nullptr || apart({&node, 2}))) return {};
  std::vector<Operand> filter_sources{{&node, 1}};
  std::vector<Operand> bias_sources;
  if (own_bias != nullptr) bias_sources.push_back({&node, 2});
  const std::vector<Ints> filter_orders = orders(filter_sources.front(), op, filter);
  if (filter_orders.empty()) return {};

  std::vector<Fold> result;
  Absorption absorption(node);
  for (int steps = 0;; ++steps) {
    std::optional<Form> bias;
    if (absorption.has_bias()) {
      const auto derive = [steps](const Node& version) { return Absorption(version, steps).bias(); };
      bias = {&node, derive, bias_sources, /*computed=*/steps > 0};
    }
    for (const Ints& order : filter_orders) {
      const auto derive = [steps, order](const Node& version) {
        return arranged(Absorption(version, steps).filter(), order);
      };
      result.push_back(
          {{&node, derive, filter_sources, /*computed=*/filter_sources.size() > 1}, bias, steps});
    }

    const Node* next = absorption.step();
    if (next == nullptr || std::ranges::any_of(operands_of(*next), apart)) break;
    for (const Operand& operand : operands_of(*next)) {
      if (is_factor(operand)) filter_sources.push_back(operand);
      if (absorption.has_bias()) bias_sources.push_back(operand);
    }
  }
  std::ranges::reverse(result);
  return result;
}

}  // namespace omforge::refitting
