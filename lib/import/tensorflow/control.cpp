#include "import/tensorflow/control.h"

#include "import/forms.h"
#include "import/tensorflow/list.h"
#include "import/tensorflow/scope.h"

namespace omforge::tensorflow {
namespace {

// A scalar counts as true unless it is zero, and any other tensor unless it is empty.
Value* truth_of(Builder& b, Value* x) {
  const bool single = x->type.rank() == 0 || (x->type.dtype == DType::boolean && product(x->type.dims) == 1);
  return b.cast(single ? b.reshape(x, {}) : b.dim(product(x->type.dims)), DType::boolean);
}

bool has_opaque_sizes(Graph& graph) {
  bool found = false;
  for_each_node(graph, [&](const Node& node) {
    for (const Value& output : node.outputs) found |= std::ranges::any_of(output.type.dims, &Dim::is_opaque);
  });
  return found;
}

// Finds what a loop changes by importing its body until nothing new shows. The rest stays outside, so that
// weights and sizes are still constants inside.
class Carrying {
 public:
  Carrying(SourceNode& n, Values initial, bool shapes_may_vary)
      : n_(n), state_(std::move(initial)), types_(state_.size()), shapes_may_vary_(shapes_may_vary) {}

  Values as_while(const Region& test, const Region& body) {
    Target& outer = n_.scope().target();
    while (true) {
      Target round(outer, n_.name());
      const Values before = arguments(round);
      const Values after = body(round, before);
      require(after.size() == before.size(), "its body takes {} values, but gives {}", before.size(),
              after.size());
      bool settled = true;
      for (size_t i = 0; i < state_.size(); ++i) settled &= !learn(i, *before[i], *after[i]);
      if (!settled) continue;
      support(shapes_may_vary_ || !has_opaque_sizes(round.graph()), "its shapes depend on the round");
      return finish(test, round, after);
    }
  }

 private:
  Values arguments(Target& target) const {
    Values values(state_.size());
    for (size_t i = 0; i < values.size(); ++i) {
      if (types_[i]) values[i] = target.parameter(*types_[i]);
    }
    for (size_t i = 0; i < values.size(); ++i) {
      if (!types_[i]) values[i] = target.pass(state_[i]);
    }
    return values;
  }

  // Whether a round shows something new about a value.
  bool learn(size_t i, const Value& before, const Value& after) {
    if (!types_[i] && &after == &before) return false;
    if (is_blank_list(before) && !is_blank_list(after)) {
      state_[i] = filled_list(n_, state_[i], after.type);
      types_[i] = state_[i]->type;
      return true;
    }
    const bool was_carried = types_[i].has_value();
    Type& type = types_[i].emplace(before.type);
    support(type.dtype == after.type.dtype && type.rank() == after.type.rank(), "a round turns {} into {}",
            type.str(), after.type.str());
    for (int64_t axis = 0; axis < type.rank(); ++axis) {
      if (type.dims[axis] == after.type.dims[axis] || type.dims[axis] == free_size(i, axis)) continue;
      support(shapes_may_vary_, "a round turns {} into {}", type.str(), after.type.str());
      type.dims[axis] = free_size(i, axis);
    }
    return !was_carried || type != before.type;
  }

  Dim free_size(size_t i, int64_t axis) const {
    return Dim::symbol(fmt::format("loop{}_{}_{}", serial_, i, axis));
  }

  Values carried(const Values& values) const {
    Values some;
    for (size_t i = 0; i < values.size(); ++i) {
      if (types_[i]) some.push_back(values[i]);
    }
    return some;
  }

  Values finish(const Region& test, Target& round, const Values& after) {
    Target& outer = n_.scope().target();
    Target check(outer, n_.name());
    Builder builder(check.graph(), n_.name());
    Value* const goes_on = truth_of(builder, test(check, arguments(check))[0]);
    Values inputs = carried(state_);
    Values results = carried(after);
    for (Value* value : Target::share_inputs(round, check)) {
      inputs.push_back(value);
      results.push_back(round.pass(value));
    }
    const Values outputs = add_with_subgraphs(outer.graph(), "While", n_.name(), inputs,
                                              check.finish({goes_on}), round.finish(results));
    for (size_t i = 0, next = 0; i < state_.size(); ++i) {
      if (types_[i]) state_[i] = outputs[next++];
    }
    return state_;
  }

  SourceNode& n_;
  Values state_;
  std::vector<std::optional<Type>> types_;  // of the values that change
  bool shapes_may_vary_;
  size_t serial_ = n_.scope().target().graph().value_count();
};

}  // namespace

Values choose(SourceNode& n, Target& target, Value* condition, const Values& arguments, const Region& then,
              const Region& otherwise) {
  Builder builder(target.graph(), n.name());
  condition = truth_of(builder, condition);
  if (const Weight* truth = condition->constant())
    return (truth->at(0) != 0 ? then : otherwise)(target, arguments);

  std::optional<Target> sides[2];
  Values results[2];
  std::optional<int> failed;
  for (const int side : {0, 1}) {
    try {
      Target& branch = sides[side].emplace(target, n.name());
      results[side] = (side == 0 ? then : otherwise)(branch, branch.pass(arguments));
    } catch (const Error& error) {
      if (failed || (error.code() != Code::invalid_model && error.code() != Code::unsupported_operator))
        throw;
      failed = side;
      n.scope().context().warnings.push_back(
          fmt::format("a run in which the condition of \"{}\" is {} will fail: {}", n.name(), side == 0,
                      error.headline()));
    }
  }
  if (failed) {
    Target& branch = sides[*failed].emplace(target, n.name());
    results[*failed] = unreachable(branch.graph(), n.name(), results[1 - *failed]);
  }
  for (const int side : {0, 1}) {
    Builder inside(sides[side]->graph(), n.name());
    for (size_t i = 0; i < std::min(results[0].size(), results[1].size()); ++i) {
      if (is_blank_list(*results[side][i]) && !is_blank_list(*results[1 - side][i]))
        results[side][i] = filled_list(inside, results[side][i], results[1 - side][i]->type);
    }
  }
  Values inputs = Target::share_inputs(*sides[0], *sides[1]);
  inputs.insert(inputs.begin(), condition);
  return add_with_subgraphs(target.graph(), "If", n.name(), inputs, sides[0]->finish(results[0]),
                            sides[1]->finish(results[1]));
}

Values repeat(SourceNode& n, const Values& initial, const Region& test, const Region& body) {
  Target& here = n.scope().target();
  Values state = initial;
  for (int64_t round = 0;; ++round) {
    n.scope().context().unfolded.count(1);
    const Values tested = test(here, state);
    require(tested.size() == 1, "its condition must be a single value");
    const Weight* goes_on = truth_of(n, tested[0])->constant();
    if (goes_on == nullptr) return Carrying(n, initial, /*shapes_may_vary=*/true).as_while(test, body);
    if (goes_on->at(0) == 0) return state;
    try {
      if (round == 1) return Carrying(n, initial, /*shapes_may_vary=*/false).as_while(test, body);
    } catch (const Error& error) {
      if (error.code() != Code::unsupported_operator) throw;
    }
    state = body(here, state);
  }
}

}  // namespace omforge::tensorflow
