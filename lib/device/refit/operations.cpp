#include "device/refit/operations.h"

#include "support/text.h"

namespace omforge::refitting {
namespace {

// clang-format off
constexpr Operation operations[] = {
    {"Add"}, {"Sub"}, {"Mul"}, {"RealDiv"}, {"Maximum"}, {"Minimum"}, {"Abs"}, {"Neg"}, {"Exp"}, {"Log"},
    {"Sqrt"}, {"Relu"}, {"PRelu"}, {"LeakyRelu"}, {"Elu"}, {"Sigmoid"}, {"HardSigmoid"}, {"HardSwish"},
    {"Tanh"}, {"Softplus"}, {"MaxPool", true}, {"AvgPool", true}, {"ReduceMean", true}, {"ReduceMax", true},
    {"ReduceMin", true}, {"ReduceSum", true}};
// clang-format on

// A kernel's name runs its members' words together: te_fused_op_mat_mul_hard_sigmoid_<hash>.
void add_from_kernel(std::string_view kernel, std::vector<const Operation*>& found) {
  const std::vector<std::string_view> words = split(kernel, '_');
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string pair = i + 1 < words.size() ? fmt::format("{}{}", words[i], words[i + 1]) : "";
    const bool is_one_name = find_operation(pair) != nullptr || is_one_of(pair, {"matmul", "biasadd"});
    found.push_back(find_operation(is_one_name ? pair : words[i]));
    if (is_one_name) ++i;
  }
}

}  // namespace

const Operation* find_operation(std::string_view type) {
  for (const Operation& operation : operations) {
    if (!equal_ignoring_case(type.substr(0, operation.name.size()), operation.name)) continue;
    const std::string_view variant = type.substr(operation.name.size());
    if (variant.empty() || is_one_of(variant, {"s", "d", "D", "v2", "V2", "v3", "V3"})) return &operation;
  }
  return nullptr;
}

std::vector<const Operation*> recorded_operations(const CompiledOp& op) {
  std::vector<const Operation*> found{find_operation(op.def->type())};
  for (const std::string& type : op.recorded_types()) found.push_back(find_operation(type));
  add_from_kernel(op.kernel(), found);
  std::erase(found, nullptr);
  return found;
}

}  // namespace omforge::refitting
