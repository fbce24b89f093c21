#include "import/tensorflow/scope.h"

#include "import/tensorflow/node.h"
#include "import/unknown.h"

namespace omforge::tensorflow {
namespace {

bool is_variable(Bytes op) { return op == "Variable" || op == "VariableV2" || op == "VarHandleOp"; }

bool has_role(const NodeDef& node, Complex role) {
  return node.importer != nullptr &&
         (node.importer->complex == role || node.importer->complex == Complex::both);
}

void check_complex(const Body& body, const NodeDef& node) {
  const bool given = std::ranges::any_of(node.inputs, [&](Edge edge) { return gives_complex(body[edge]); });
  support(given == has_role(node, Complex::takes),
          "complex numbers are supported only next to the Fourier transforms");
}

}  // namespace

bool gives_complex(const NodeDef& node) { return has_role(node, Complex::gives); }

Scope::Scope(Context& context, const Body& body, Target& target, std::shared_ptr<Frames> frames, int depth)
    : context_(context), body_(body), target_(target), frames_(std::move(frames)), depth_(depth) {
  require(depth <= most_nesting, "functions and loops are nested more than {} deep, or call themselves",
          most_nesting);
}

Scope::Scope(Context& context, Target& target, std::span<const Edge> results)
    : Scope(context, context.model.graph, target, std::make_shared<Frames>(context.model.graph, results), 0) {
  known_.reserve(body_.nodes.size());
}

Scope Scope::region(Target& target) {
  Scope inner(context_, body_, target, frames_, depth_ + 1);
  inner.prefix_ = prefix_;
  inner.outer_ = this;
  return inner;
}

Values Scope::call(Bytes function, const std::string& caller, Target& target, const Values& arguments) {
  const auto found = context_.model.functions.find(function);
  require(found != context_.model.functions.end(), "the model has no function \"{}\"", function);
  const Body& body = found->second;
  require(arguments.size() == body.argument_count, "the function \"{}\" takes {} arguments, not {}", function,
          body.argument_count, arguments.size());
  Scope inner(context_, body, target, std::make_shared<Frames>(body, body.results), depth_ + 1);
  inner.prefix_ = caller + "/";
  for (int32_t i = 0; i < std::ssize(arguments); ++i) inner.bind({i, 0}, arguments[i]);
  return inner.run(body.results);
}

void Scope::bind(Edge edge, Value* value) {
  Known& known = known_[edge.node];
  known.bound = true;
  known.outputs.resize(std::max<size_t>(known.outputs.size(), edge.index + 1));
  known.outputs[edge.index] = value;
}

bool Scope::has(int32_t node) const {
  return known_.contains(node) || (outer_ != nullptr && outer_->has(node));
}

bool Scope::imported_here(Edge edge) const {
  const auto found = known_.find(edge.node);
  return found != known_.end() && !found->second.bound;
}

Value* Scope::value(Edge edge) {
  const auto found = known_.find(edge.node);
  if (found == known_.end()) {
    ensure(outer_ != nullptr, "a node is read before it is imported");
    Value* const outer = outer_->value(edge);
    return &outer_->target_ == &target_ ? outer : target_.pass(outer);
  }
  const Values& outputs = found->second.outputs;
  support(edge.index < std::ssize(outputs) && outputs[edge.index] != nullptr,
          "output {} of \"{}\" ({}) is not supported", edge.index, body_[edge].name, body_[edge].op);
  return outputs[edge.index];
}

Values Scope::values(std::span<const Edge> edges) {
  Values result;
  result.reserve(edges.size());
  for (const Edge edge : edges) result.push_back(value(edge));
  return result;
}

// What must be imported before a node. A Merge needs more once its condition is there: if that is a constant,
// only the branch that it chooses, so that what serves training alone may be anything.
std::vector<Edge> Scope::needs(int32_t node) {
  const NodeDef& def = body_.nodes[node];
  if (def.op == "Exit") return frames_->loop(node).inputs;
  if (def.op != "Merge" || def.inputs.size() < 2) return def.inputs;
  const Frames::Merge& merge = frames_->merge(node);
  if (!has(merge.condition.node)) return {merge.condition};
  const Weight* truth = value(merge.condition)->constant();
  if (truth == nullptr) return frames_->choice(node).inputs;
  require(truth->size() == 1, "its condition must be a single value");
  return {merge.sides[truth->at(0) != 0 ? 0 : 1]};
}

void Scope::import(int32_t node) {
  const NodeDef& def = body_.nodes[node];
  if (depth_ > 0) context_.unfolded.count(1);
  const bool closes_frame = def.op == "Exit" || def.op == "Merge";
  if (!closes_frame) check_complex(body_, def);
  SourceNode source(*this, def, values(closes_frame ? needs(node) : def.inputs));
  Values outputs = def.importer->import(source);
  known_[node].outputs = std::move(outputs);
}

void Scope::import_all(std::span<const Edge> results) {
  struct Step {
    int32_t node;
    std::vector<Edge> waits_for;  // from the last
  };
  std::vector<Step> path;
  std::unordered_set<int32_t> open;
  const auto reach = [&](Edge edge) {
    if (has(edge.node)) return;
    require(open.insert(edge.node).second, "the graph has a cycle through \"{}\"", body_[edge].name);
    if (body_[edge].importer == nullptr) refuse_unknown(results);
    path.push_back({edge.node});
  };
  for (const Edge result : results) {
    require(result.node >= 0, "a function gives a tensor that it does not have");
    for (reach(result); !path.empty();) {
      auto& [node, waits_for] = path.back();
      if (!waits_for.empty()) {
        const Edge next = waits_for.back();
        waits_for.pop_back();
        reach(next);
        continue;
      }
      const NodeDef& def = body_.nodes[node];
      try {
        for (size_t slot = 0; slot < def.inputs.size(); ++slot)
          require(def.inputs[slot].node >= 0, "nothing gives the tensor \"{}\"", def.input_names[slot]);
        waits_for = needs(node);
        std::erase_if(waits_for, [&](Edge edge) { return has(edge.node); });
        std::ranges::reverse(waits_for);
        if (!waits_for.empty()) continue;
        import(node);
      } catch (Error& error) {
        error.locate(fmt::format("node \"{}\" ({})", name_of(def), def.op));
        throw;
      }
      open.erase(node);
      path.pop_back();
    }
  }
}

Values Scope::run(std::span<const Edge> results) {
  import_all(results);
  return values(results);
}

void Scope::refuse_unknown(std::span<const Edge> results) const {
  UnknownOperators unknown;
  for (const int32_t node : ancestors(body_, results, [&](int32_t other) { return has(other); })) {
    const NodeDef& def = body_.nodes[node];
    if (is_variable(def.op)) {
      throw Error(Code::invalid_model,
                  fmt::format("the graph is not frozen: the values of \"{}\" ({}) are in a checkpoint",
                              def.name, def.op),
                  std::string(how_to_freeze));
    }
    if (def.importer == nullptr) unknown.add(std::string(def.op), name_of(def));
  }
  unknown.refuse(
      "if they only prepare the inputs or finish the results, cut them off: name a later node in "
      "--input_shape, or an earlier one in --out_nodes");
  fail(Code::invalid_model, "the graph's branches and loops are not properly nested");
}

}  // namespace omforge::tensorflow
