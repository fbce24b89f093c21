#include "exec/fold.h"

#include <set>

#include "exec/host.h"
#include "tensor/allowance.h"

namespace omforge {
namespace {

constexpr int64_t most_growth = 4 << 20;

int64_t result_bytes(const Node& node) {
  int64_t bytes = 0;
  for (const Value& output : node.outputs) bytes += output.type.byte_size();
  return bytes;
}

bool worth_folding(const Node& node) {
  int64_t growth = result_bytes(node);
  if (growth <= most_growth) return true;
  const Values& inputs = node.inputs();
  for (const Value* input : std::set(inputs.begin(), inputs.end()))
    growth -= input != nullptr ? input->type.byte_size() : 0;
  return growth <= most_growth;
}

// Each tensor is a region of its own: the results, then the inputs as the kernels ask for them.
class Computation {
 public:
  explicit Computation(const Node& node) : node_(node) {
    std::map<const Value*, int64_t> regions;
    Lowering lowering(program_, [&](const Value& value) {
      if (value.producer == &node) return Address{static_cast<int64_t>(value.index)};
      const auto [region, is_new] = regions.try_emplace(&value, node.outputs.size() + inputs_.size());
      if (is_new) inputs_.push_back(&value);
      return Address{region->second};
    });
    def_of(node).lower(node, lowering);
  }

  double cost() const { return program_.needs().cost; }

  std::vector<Weight> run(bool reproducible) const {
    std::vector<Weight> results;
    std::vector<std::byte*> regions;
    for (const Value& output : node_.outputs) {
      const Tensor tensor(output.type.dtype, output.type.sizes());
      results.emplace_back(tensor);
      regions.push_back(tensor.data.get());
    }
    std::vector<std::shared_ptr<const std::byte>> held;
    for (const Value* input : inputs_)
      regions.push_back(const_cast<std::byte*>(held.emplace_back(input->constant()->bytes()).get()));
    run_on_host(program_, regions, reproducible);
    return results;
  }

 private:
  const Node& node_;
  Program program_;
  std::vector<const Value*> inputs_;
};

}  // namespace

std::vector<Weight> fold(const Node& node) {
  const auto known = [](const Value* input) { return input == nullptr || input->constant() != nullptr; };
  if (kind_of(node) == Kind::boundary || kind_of(node) == Kind::control ||
      !std::ranges::all_of(node.inputs(), known) || !is_fixed(node))
    return {};
  const OpDef& def = def_of(node);
  if (def.recipe != nullptr) return {def.recipe(node, *node.input(0)->constant())};
  if (!worth_folding(node)) return {};
  const Computation computation(node);
  if (!Allowance::spend_on_folding(result_bytes(node), computation.cost())) return {};
  return computation.run(/*reproducible=*/true);
}

std::vector<Weight> compute(const Node& node, bool reproducible) {
  return Computation(node).run(reproducible);
}

}  // namespace omforge
