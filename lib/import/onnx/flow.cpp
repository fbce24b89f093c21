// If, Loop and Scan. A branch whose condition is known is inlined. A loop becomes a While. If its shapes
// change from round to round, it is unrolled where that is possible, since its shapes are then all fixed.
#include <utility>

#include "import/forms.h"
#include "import/onnx/scope.h"
#include "import/onnx/subgraph.h"

namespace omforge::onnx {
namespace {

void append(Values& values, const Values& more) { values.insert(values.end(), more.begin(), more.end()); }

Graph import_branch(SourceNode& n, Bytes name) {
  Subgraph branch(n);
  branch.capture();
  return branch.finish(branch.run(name, {}));
}

// Models that serve several input sizes choose by a branch, of which only one may work with the sizes at
// hand.
Graph unreachable_branch(SourceNode& n, Bytes name, const Error& problem, const Graph& other) {
  n.scope().context().warnings.push_back(fmt::format(
      "the {} of \"{}\" cannot work with these input shapes, so a run that takes it will fail: {}", name,
      n.name(), problem.headline()));
  Subgraph branch(n);
  branch.capture();
  return branch.finish(unreachable(*n.scope().context().graph, n.name(), other.outputs()));
}

Values branch(SourceNode& n) {
  constexpr Bytes names[] = {"then_branch", "else_branch"};
  if (n.input()->constant() != nullptr) return n.inline_graph(names[n.fixed_scalar(0) != 0 ? 0 : 1]);
  Graph graphs[2];
  std::optional<Error> problem;
  for (const int side : {0, 1}) {
    try {
      graphs[side] = import_branch(n, names[side]);
    } catch (const Error& error) {
      if (error.code() != Code::invalid_model || problem) throw;
      problem = error;
    }
  }
  for (const int side : {0, 1}) {
    if (graphs[side].size() == 0)
      graphs[side] = unreachable_branch(n, names[side], *problem, graphs[1 - side]);
  }
  Values inputs{n.input()};
  append(inputs, variables(captured_values(n)));
  return add_with_subgraphs(*n.scope().context().graph, "If", n.name(), inputs, std::move(graphs[0]),
                            std::move(graphs[1]));
}

// What Loop and Scan have in common.
struct Repetition {
  using Body = std::function<Values(const Values& arguments)>;

  Value* limit;      // of the rounds
  Value* condition;  // before the first
  Values carried;
  Values tables;  // that each round reads a slice of

  // Gives whether to go on, the carried values, and a row for each of the node's remaining outputs.
  std::function<Values(Builder&, const Body&, Value* round, const Values& carried, const Values& tables)>
      step;
};

bool is_true(const Value* value) { return value->constant() != nullptr && value->constant()->at(0) != 0; }

Value* as_row(Builder& b, Value* value) {
  Dims sizes = value->type.dims;
  sizes.insert(sizes.begin(), 1);
  return b.reshape(value, sizes);
}

Values checked_step(const SourceNode& n, Values results) {
  require(results.size() == 1 + n.output_count(), "its body's outputs do not fit its own");
  return results;
}

// Adds an output's row to those of earlier rounds. If their number is known, they have their room at once.
Value* with_row(SourceNode& n, Subgraph& body, Value* row, std::optional<int64_t> rounds, Values& initial) {
  Builder& b = body.builder();
  Type rows = row->type;
  if (rounds && rows.fixed()) {
    rows.dims[0] = *rounds;
    initial.push_back(n.expand(n.scalar_like(0, row), rows.dims));
    return b.add("TensorScatterUpdate", {body.parameter(rows), b.reshape(body.parameters()[0], {1, 1}), row});
  }
  Dims none = rows.dims;
  for (size_t axis = 0; axis < none.size(); ++axis) {
    if (axis > 0 && none[axis].known()) continue;
    none[axis] = 0;
    rows.dims[axis] = Dim::symbol(fmt::format("{}:rows{}[{}]", n.name(), initial.size(), axis));
  }
  initial.push_back(n.expand(n.scalar_like(0, row), none));
  return b.add("ConcatD", {body.parameter(rows), row}, {{"N", 2}});
}

// The state is the round, the condition and the carried values, then what stays the same, then the rows so
// far. Gives the body, and completes `initial`.
Graph loop_body(SourceNode& n, const Repetition& loop, const Types& carried, Values& initial) {
  initial = {n.scalar(0, DType::i64), loop.condition};
  append(initial, loop.carried);
  const size_t changing = initial.size();
  initial.push_back(loop.limit);
  append(initial, variables(loop.tables));
  append(initial, variables(captured_values(n)));

  Subgraph body(n);
  Builder& b = body.builder();
  Values state;
  for (size_t i = 0; i <= changing; ++i)
    state.push_back(body.parameter(i >= 2 && i < changing ? carried[i - 2] : initial[i]->type));
  Values tables;
  for (const Value* table : loop.tables) tables.push_back(body.pass(table));
  body.capture();
  Values next = body.parameters();

  const auto run = [&](const Values& arguments) { return body.run("body", arguments); };
  const Values results = checked_step(n, loop.step(b, run, state[0], {&state[2], &state[changing]}, tables));
  next[0] = b.add("Add", {state[0], b.scalar(1, DType::i64)});
  next[1] = b.reshape(results[0], {});
  std::copy_n(results.begin() + 1, carried.size(), next.begin() + 2);
  std::optional<int64_t> rounds;
  if (loop.limit->constant() != nullptr && is_true(loop.condition) && is_true(results[0]))
    rounds = std::max<int64_t>(loop.limit->constant()->ints()[0], 0);
  for (Value* result : std::span(results).subspan(1 + carried.size()))
    next.push_back(with_row(n, body, as_row(b, result), rounds, initial));
  return body.finish(next);
}

// Gives each carried size that a round changes a symbol of its own, and tells whether there was a new one.
bool loosen(const SourceNode& n, const Graph& body, Types& carried) {
  bool changed = false;
  const std::vector<const Value*> inputs = body.inputs();
  for (size_t i = 0; i < carried.size(); ++i) {
    const Dims& before = inputs[2 + i]->type.dims;
    const Dims& after = body.outputs()[2 + i]->type.dims;
    for (size_t axis = 0; axis < before.size() && after.size() == before.size(); ++axis) {
      if (before[axis] == after[axis]) continue;
      const Dim any = Dim::symbol(fmt::format("{}:carried{}[{}]", n.name(), i, axis));
      changed |= std::exchange(carried[i].dims[axis], any) != any;
    }
  }
  return changed;
}

Values as_while(SourceNode& n, const Repetition& loop, bool may_change_shapes) {
  const size_t carried_count = loop.carried.size();
  const size_t changing = 2 + carried_count;
  Types carried;
  for (const Value* value : loop.carried) carried.push_back(value->type);
  Values initial;
  Graph body_graph = loop_body(n, loop, carried, initial);
  while (loosen(n, body_graph, carried)) {
    support(may_change_shapes, "its shapes change from round to round");
    body_graph = loop_body(n, loop, carried, initial);
  }
  support(may_change_shapes || std::ranges::all_of(body_graph.outputs(), &Type::fixed, &Value::type),
          "the number of its rounds is not plain");

  Graph test_graph;
  {
    Subgraph test(n);
    for (const Value* value : body_graph.inputs()) test.parameter(value->type);
    const Values state = test.parameters();
    test_graph = test.finish({test.builder().add(
        "LogicalAnd", {state[1], test.builder().add("Less", {state[0], state[changing]})})});
  }

  Values outputs = add_with_subgraphs(*n.scope().context().graph, "While", n.name(), initial,
                                      std::move(test_graph), std::move(body_graph));
  outputs.erase(outputs.begin() + changing, outputs.end() - (n.output_count() - carried_count));
  return {outputs.begin() + 2, outputs.end()};
}

Values unrolled(SourceNode& n, const Repetition& loop) {
  const auto run = [&](const Values& arguments) { return n.inline_graph("body", arguments); };
  const int64_t limit = loop.limit->constant()->ints()[0];
  Values carried = loop.carried;
  std::vector<Values> rows(n.output_count() - carried.size());
  Value* condition = loop.condition;
  for (int64_t round = 0; round < limit; ++round) {
    support(condition->constant() != nullptr, "how often it runs depends on the data");
    if (!is_true(condition)) break;
    const Values results =
        checked_step(n, loop.step(n, run, n.constant(Weight::of(Ints{round}, {})), carried, loop.tables));
    condition = results[0];
    require(condition->type.size() == 1, "its condition must be a single value");
    std::copy_n(results.begin() + 1, carried.size(), carried.begin());
    for (size_t i = 0; i < rows.size(); ++i) rows[i].push_back(as_row(n, results[1 + carried.size() + i]));
  }
  for (Values& column : rows) carried.push_back(n.concat(std::move(column), 0));
  return carried;
}

Values repeat(SourceNode& n, const Repetition& loop) {
  require(n.output_count() >= loop.carried.size(), "it has fewer outputs than it carries values");
  const auto is_container = [&](const Value* value) {
    return n.scope().context().containers.contains(value);
  };
  const bool has_sequences = std::ranges::any_of(loop.carried, is_container);
  const auto is_fixed = [](const Value* value) { return value->type.fixed(); };
  const bool counted = loop.limit->constant() != nullptr && loop.condition->constant() != nullptr;
  if (has_sequences) {
    support(counted, "a sequence would be carried at run time");
    return unrolled(n, loop);
  }
  if (counted && std::ranges::all_of(loop.carried, is_fixed)) {
    for (const bool unroll : {false, true}) {
      try {
        return unroll ? unrolled(n, loop) : as_while(n, loop, /*may_change_shapes=*/false);
      } catch (const Error& error) {
        if (error.code() != Code::unsupported_operator) throw;
      }
    }
  }
  return as_while(n, loop, /*may_change_shapes=*/true);
}

Values loop(SourceNode& n) {
  const bool conditional = n.optional_input(1) != nullptr;
  Repetition loop{.limit = n.optional_input(0) != nullptr ? n.reshape(n.input(0), {})
                                                          : n.constant(Weight::of(Ints{INT64_MAX}, {})),
                  .condition = conditional ? n.reshape(n.input(1), {}) : n.scalar(1, DType::boolean)};
  for (size_t slot = 2; slot < n.proto().inputs.size(); ++slot) loop.carried.push_back(n.input(slot));
  loop.step = [&](Builder& b, const Repetition::Body& body, Value* round, const Values& carried,
                  const Values&) {
    Values arguments{round, b.scalar(1, DType::boolean)};  // or the body would not run
    for (const size_t slot : {0, 1}) {                     // some exporters declare them as lists of one
      const std::optional<Dims>& dims = n.graph_attribute("body", 2 + carried.size()).inputs[slot].dims;
      if (dims && dims->size() == 1) arguments[slot] = b.reshape(arguments[slot], {1});
    }
    append(arguments, carried);
    Values results = body(arguments);
    if (!conditional && !results.empty()) results[0] = arguments[1];
    return results;
  };
  return repeat(n, loop);
}

Value* reversed(Builder& b, Value* x) { return b.slice(x, 0, {-1, -1 - x->type.dims[0]}, -1); }

// The tables are first turned so that the rounds run forwards along their first axis, and the results back.
Values scan(SourceNode& n) {
  support(n.opset() >= 9, "the Scan of opset 8, with its batch axis, is not supported");
  const Values& inputs = n.inputs();
  const int64_t table_count = n.integer("num_scan_inputs");
  require(table_count >= 1 && table_count <= std::ssize(inputs), "num_scan_inputs does not fit its inputs");
  const auto setting = [&](Bytes name, size_t index) {
    const Ints values = n.integers(name);
    return index < values.size() ? values[index] : 0;
  };

  Repetition loop{.condition = n.scalar(1, DType::boolean),
                  .carried = {inputs.begin(), inputs.end() - table_count}};
  for (Value* table : std::span(inputs).last(table_count)) {
    Ints order = count_up(0, table->type.rank());
    const int64_t axis = axis_in(setting("scan_input_axes", loop.tables.size()), table->type.rank());
    std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
    table = n.transpose(table, order);
    loop.tables.push_back(setting("scan_input_directions", loop.tables.size()) != 0 ? reversed(n, table)
                                                                                    : table);
    require(may_equal(table->type.dims[0], loop.tables[0]->type.dims[0]),
            "the tensors that it scans differ in length");
  }
  loop.limit = n.dim(loop.tables[0]->type.dims[0]);
  loop.step = [](Builder& b, const Repetition::Body& body, Value* round, Values arguments,
                 const Values& tables) {
    for (Value* table : tables) arguments.push_back(b.gather(table, round, 0));
    Values results{b.scalar(1, DType::boolean)};
    append(results, body(arguments));
    return results;
  };

  Values outputs = repeat(n, loop);
  for (size_t i = 0; loop.carried.size() + i < outputs.size(); ++i) {
    Value*& rows = outputs[loop.carried.size() + i];
    Ints order = count_up(0, rows->type.rank());
    std::rotate(order.begin(), order.begin() + 1,
                order.begin() + axis_in(setting("scan_output_axes", i), rows->type.rank()) + 1);
    rows = n.transpose(setting("scan_output_directions", i) != 0 ? reversed(n, rows) : rows, order);
  }
  return outputs;
}

constexpr Importer importers[] = {{"If", branch}, {"Loop", loop, /*takes_sequences=*/true}, {"Scan", scan}};

}  // namespace

std::span<const Importer> flow_importers() { return importers; }

}  // namespace omforge::onnx
