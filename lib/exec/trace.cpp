#include "exec/trace.h"

#include "exec/builder.h"
#include "ops/shapes.h"

namespace omforge {
namespace {

using Result = std::optional<Dim>;

bool is_small(const Value* value) {
  if (value == nullptr) return true;
  const DType dtype = value->type.dtype;  // narrower ones would wrap
  return (dtype == DType::i64 || dtype == DType::i32 || dtype == DType::boolean) && value->type.fixed() &&
         value->type.size() <= most_traced;
}

Result less(const Dim& a, const Dim& b) {
  if (never_exceeds(b, a)) return 0;
  return never_exceeds(a + 1, b) ? Result(1) : std::nullopt;
}

Result negated(const Result& truth) { return truth ? Result(1 - *truth) : std::nullopt; }

Result equal(const Dim& a, const Dim& b) {
  if (a == b) return 1;
  return less(a, b) == Dim(1) || less(b, a) == Dim(1) ? Result(0) : std::nullopt;
}

Result applied(Function function, const Dims& x) {
  // Division rounds towards zero, and Dims round down.
  const bool positive = x.size() == 2 && never_exceeds(0, x[0]) && never_exceeds(0, x[1]) && x[1] != 0;
  switch (function) {
    case Function::add: return x[0] + x[1];
    case Function::subtract: return x[0] - x[1];
    case Function::multiply: return x[0] * x[1];
    case Function::square: return x[0] * x[0];
    case Function::negate: return 0 - x[0];
    case Function::abs: return greatest(x[0], 0 - x[0]);
    case Function::divide: return positive ? Result(x[0] / x[1]) : std::nullopt;
    case Function::modulo: return positive ? Result(x[0] % x[1]) : std::nullopt;
    case Function::floor_modulo: return x[1] != 0 ? Result(x[0] % x[1]) : std::nullopt;
    case Function::minimum: return least(x[0], x[1]);
    case Function::maximum: return greatest(x[0], x[1]);
    case Function::clip: return clamped(x[0], x[1], x[2]);
    case Function::equal: return equal(x[0], x[1]);
    case Function::not_equal: return negated(equal(x[0], x[1]));
    case Function::less: return less(x[0], x[1]);
    case Function::greater: return less(x[1], x[0]);
    case Function::less_equal: return negated(less(x[1], x[0]));
    case Function::greater_equal: return negated(less(x[0], x[1]));
    case Function::select: return x[0].known() ? Result(x[x[0] != 0 ? 1 : 2]) : std::nullopt;
    default: return std::nullopt;
  }
}

// Only lists and scalars, which is all that shapes are made of.
std::vector<Dims> computed(const Node& node) {
  const Value& y = *node.output();
  if (y.type.rank() > 1) return {};
  std::vector<Dims> inputs;
  for (const Value* input : node.inputs()) inputs.push_back(known_dims(*input));
  Dims results = known_dims(y);
  for (size_t i = 0; i < results.size(); ++i) {
    Dims arguments;
    for (const Dims& input : inputs) arguments.push_back(input[input.size() == 1 ? 0 : i]);
    if (const Result result = applied(def_of(node).function, arguments)) results[i] = *result;
  }
  return {results};
}

// The operator's own kernel tells where elements go: it is given their numbers in their place.
std::vector<Dims> moved(const Node& node) {
  const bool joins = node.is("ConcatD");
  Graph graph;
  Builder builder(graph, node.name);
  Dims elements{0};  // what padding brings
  Values inputs;
  for (const Value* input : node.inputs()) {
    if (joins || inputs.empty() || (inputs.size() == 2 && node.is("ScatterElements"))) {
      const int64_t first = std::ssize(elements);
      std::ranges::copy(known_dims(*input), std::back_inserter(elements));
      inputs.push_back(
          builder.constant(Weight::of(count_up(first, std::ssize(elements)), input->type.sizes())));
    } else if (input != nullptr && input->constant() != nullptr) {
      inputs.push_back(builder.constant(*input->constant()));
    } else {
      return {};
    }
  }
  std::vector<Dims> results;
  for (const Value* output : builder.add_multiple(node.op->name, inputs, node.named_attrs())) {
    Dims& result = results.emplace_back();
    for (const int64_t number : output->constant()->ints()) result.push_back(elements[number]);
  }
  return results;
}

bool only_moves(const Node& node) {
  constexpr std::string_view names[] = {"ConcatD", "ExpandD",       "GatherElements", "GatherNd",  "GatherV2",
                                        "SplitVD", "StridedSliceD", "TileD",          "TransposeD"};
  if (node.is("ScatterElements")) return node.attr<std::string>("reduction") == "none";
  return std::ranges::count(names, node.op->name) > 0 || (node.is("PadV3") && node.input(2) == nullptr);
}

std::vector<Dims> contents_of(const Node& node) {
  const Dims x = known_dims(*node.input(0));
  const DType dtype = node.output()->type.dtype;
  const auto fits = [&](const Dim& element) {
    const Bounds bounds = element.bounds();
    const bool small = bounds.low >= INT32_MIN && bounds.high <= INT32_MAX;
    return dtype == DType::i64 ||
           (dtype == DType::i32 && (small || (!element.known() && !element.is_opaque())));
  };
  if (kind_of(node) == Kind::view || (kind_of(node) == Kind::cast && std::ranges::all_of(x, fits)))
    return {x};
  if (kind_of(node) == Kind::elementwise) return computed(node);
  if (node.is("ReduceProdD") && node.output()->type.size() == 1) return {{product(x)}};
  return only_moves(node) ? moved(node) : std::vector<Dims>{};
}

}  // namespace

void trace_sizes(Node& node) {
  const auto is_traced = [](const Value* input) { return input != nullptr && input->contents != nullptr; };
  const auto is_list = [](const Value& output) { return is_small(&output); };
  if (!std::ranges::all_of(node.outputs, is_list)) return;
  std::vector<Dims> contents;
  if (node.is("Shape")) {
    contents = {node.input_type(0).dims};
  } else if (std::ranges::all_of(node.inputs(), is_small)) {
    // A list of sizes may also start from data, of which a limit, or the constants beside it, tell something.
    const bool starts = node.output()->type.rank() <= 1 && (node.is("ConcatD") || node.is("Minimum"));
    if (starts || std::ranges::any_of(node.inputs(), is_traced)) contents = contents_of(node);
  }
  for (size_t i = 0; i < contents.size(); ++i)
    node.outputs[i].contents = std::make_shared<const Dims>(std::move(contents[i]));
}

}  // namespace omforge
