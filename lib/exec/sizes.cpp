#include "exec/sizes.h"

#include <utility>

namespace omforge {
namespace {

using Find = std::function<Value*(const Factor&)>;

Term combined(const Factor& factor, Term a, Term b) {
  switch (factor.kind) {
    case Factor::quotient: return (factor.bounds.low >= 0 ? a : a - a.then("FloorMod", b)) / b;
    case Factor::remainder: return a.then("FloorMod", b);
    case Factor::least: return a.then("Minimum", b);
    case Factor::broadcast:
      return factor.bounds.low > 0 ? a.then("Maximum", b) : b.where(a.then("Equal", 1), a);
    default: return a.then("Maximum", b);
  }
}

Term holding(Term list, const Dim& size) {
  if (list->constant() == nullptr) list->contents = std::make_shared<const Dims>(Dims{size});
  return list;
}

Term spell(Builder& builder, const Factor& factor, const Find& find) {
  if (factor.operands.empty()) return {builder, find(factor)};
  try {
    Term result = spell(builder, factor.operands[0], find);
    for (const Dim& operand : std::span(factor.operands).subspan(1))
      result = combined(factor, result, spell(builder, operand, find));
    return holding(result, Dim(factor));
  } catch (const NotFixed&) {
    return {builder, find(factor)};
  }
}

Value* size_along(Builder& builder, Value& tensor, int64_t axis) {
  return element_of(builder, builder.add("Shape", {&tensor}, {{"dtype", info(DType::i64).api}}), axis);
}

// A loop's body may have a tensor of x-1 or of x/2 steps, and none of x. So this takes any axis from which
// the size follows by a scale and an offset.
Value* derived(Builder& builder, Graph& graph, const Node* end, const Dim& wanted) {
  const auto leading = [](const Dim& size) { return size.terms().rbegin()->second; };
  for (Node& node : graph) {
    if (&node == end) break;
    for (Value& value : node.outputs) {
      for (int64_t axis = 0; axis < value.type.rank(); ++axis) {
        const Dim& own = value.type.dims[axis];
        if (own.known()) continue;
        const Dim offset = wanted * leading(own) - own * leading(wanted);
        if (!offset.known()) continue;
        Term size(builder, size_along(builder, value, axis));
        if (own == wanted) return size;
        size = size * builder.ints({leading(wanted)}) + builder.ints({offset.value()});
        return holding(size / builder.ints({leading(own)}), wanted);
      }
    }
  }
  throw NotFixed(fmt::format("the size {} cannot be computed here", wanted.str()));
}

}  // namespace

Term spell(Builder& builder, const Dim& dim, const Find& find) {
  std::optional<Term> sum;
  for (const auto& [factors, coefficient] : dim.terms()) {
    std::optional<Term> term;
    if (coefficient != 1 || factors.empty()) term = Term(builder, builder.ints({coefficient}));
    for (const auto& factor : factors) {
      const Term next = spell(builder, *factor, find);
      term = term ? *term * next : next;
    }
    sum = sum ? *sum + *term : *term;
  }
  return *sum;
}

Value* element_of(Builder& builder, Value* list, int64_t index) {
  return Term(builder, list).cast(DType::i64).reshape({list->type.size()}).slice(0, {index, index + 1});
}

// Each symbol is read off the earliest tensor that has it, so that equal sizes merge into one computation.
Value* Builder::dims(const Sizes& sizes) {
  if (all_known(sizes)) return ints(values_of(sizes));
  const auto find = [&](const Factor& factor) {
    const Dim wanted(factor);
    for (Node& node : graph_) {
      if (&node == before_) break;
      for (Value& value : node.outputs) {
        if (std::cmp_equal(value.id, factor.holder)) return element_of(*this, &value, factor.index);
        const Dims& own = value.type.dims;
        if (const auto axis = std::ranges::find(own, wanted); axis != own.end())
          return size_along(*this, value, axis - own.begin());
      }
    }
    return derived(*this, graph_, before_, wanted);
  };
  const auto computed = [&](const Dim& size) -> Value* {
    try {
      return spell(*this, size, find);
    } catch (const NotFixed&) {
      return derived(*this, graph_, before_, size);
    }
  };
  Values parts;
  for (auto at = sizes.begin(); at != sizes.end();) {
    const auto end = std::find_if_not(at, sizes.end(), [](const Dim& size) { return size.known(); });
    parts.push_back(end != at ? ints(values_of({at, end})) : computed(*at));
    at = std::max(end, at + 1);
  }
  return concat(std::move(parts), 0);
}

}  // namespace omforge
