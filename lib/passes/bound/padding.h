// Stand-ins of fixed shapes for one node. The true elements of an axis come first, and the spare ones hold
// anything.
#pragma once

#include <unordered_map>

#include "exec/term.h"

namespace omforge::bound {

void need(bool holds, std::string_view otherwise);  // throws NotFixed

// The sizes at their largest.
Ints room_for(const Type& type);

// The graph that is being built.
struct Padded {
  Graph graph;
  std::unordered_map<size_t, Value*> values;  // by the old values' ids
  std::map<std::string, Value*> symbols;      // each as a list of one int64
};

class Padding : public Builder {
 public:
  Padding(Padded& padded, const Node& old) : Builder(padded.graph, old.name), node(old), padded_(padded) {}

  const Node& node;  // of the old graph

  // The true sizes.
  const Dims& dims_in(size_t slot = 0) const { return node.input_type(slot).dims; }
  const Dims& dims_out() const { return node.output()->type.dims; }
  Term size(const Dim& dim);  // as a list of one int64
  void define(const Dim& symbol, Value* size) { padded_.symbols.try_emplace(symbol.str(), size); }

  Term term(Value* value) { return {*this, value}; }
  Term in(size_t slot = 0);  // null if it is absent
  Values inputs();
  Values same(const Values& inputs) { return add_multiple(node.op->name, inputs, node.named_attrs()); }

  // 0, 1, ... along an axis of a tensor of this rank, or for the room along an axis of the result.
  Term places(int64_t count, int64_t axis = 0, int64_t rank = 1);
  Term places_out(int64_t axis) { return places(dims_out()[axis].bounds().high); }

  // A gather whose indices may lie outside, for the spare places.
  Term pick(Term x, int64_t axis, Term indices);
  Term resized(Term x, int64_t axis, int64_t length);

  // With `fill` in the places beyond the true `dims`, along some axes or all.
  Term masked(Term x, const Dims& dims, double fill, const Ints& axes = {});
  Term masked(size_t slot, double fill, const Ints& axes = {}) {
    return masked(in(slot), dims_in(slot), fill, axes);
  }

  // An input that broadcasts to these dims, also where an axis only turns out to be of size 1.
  Term stretched(size_t slot, const Dims& dims);

 private:
  Padded& padded_;
};

// How an operator works on padded inputs. Its results may have any room that holds their true elements.
struct Form {
  std::string_view op;
  Values (*build)(Padding&);
};

// Each family's rows, in the file of that name.
std::span<const Form> move_forms(), sum_forms();

}  // namespace omforge::bound
