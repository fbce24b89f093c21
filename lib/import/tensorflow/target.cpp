#include "import/tensorflow/target.h"

#include "exec/builder.h"

namespace omforge::tensorflow {

Value* Target::parameter(const Type& type) {
  const int64_t index = parameter_count_++;
  const auto rest = index == 0 ? graph_.begin() : std::next(last_parameter_);
  Node& node = add_node(graph_, "Data", fmt::format("{}/input_{}", name_, index), {}, {{"index", index}},
                        rest == graph_.end() ? nullptr : &*rest);
  last_parameter_ = std::prev(rest);
  graph_.set_outputs(node, {type});
  return node.output();
}

Value* Target::pass(Value* outer) {
  Value*& inner = passed_[outer];
  if (inner != nullptr) return inner;
  if (outer->constant() != nullptr)
    return inner = Builder(graph_, outer->producer->name).constant(*outer->constant());
  captured_.push_back(outer);
  return inner = parameter(outer->type);
}

Values Target::pass(const Values& outer) {
  Values inner;
  for (Value* value : outer) inner.push_back(pass(value));
  return inner;
}

Values Target::share_inputs(Target& a, Target& b) {
  a.pass(b.captured_);
  b.pass(a.captured_);
  for (Value* outer : a.captured_) {
    const Node& model = *a.passed_[outer]->producer;
    Node& data = *b.passed_[outer]->producer;
    data.set_attr("index", model.attr<int64_t>("index"));
  }
  return a.captured_;
}

Graph Target::finish(const Values& results) {
  add_node(graph_, "NetOutput", name_.empty() ? "Node_Output" : name_ + "/Node_Output", results, {});
  return std::move(graph_);
}

}  // namespace omforge::tensorflow
