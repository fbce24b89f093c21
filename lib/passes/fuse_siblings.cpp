// Fusions of nodes that read the same value. They have several results, so they are not patterns.
#include "ir/flow.h"
#include "ops/shapes.h"
#include "passes/fuse.h"
#include "passes/magnitude.h"
#include "rewrite/rewrite.h"

namespace omforge {
namespace {

using Nodes = std::vector<Node*>;

// Joining filters reads them, so only small ones are joined. Those also gain the most from it.
constexpr int64_t most_filter_bytes = 128 << 10;
constexpr size_t most_siblings = 32;

// The readers of the node's first input that pass a test, in the order in which they were made.
template <class Test>
Nodes siblings_of(const Node& node, const Test& test) {
  const std::vector<Use>& uses = node.input(0)->uses;
  Nodes siblings;
  if (uses.size() < 2 || uses.size() > most_siblings || !test(node)) return siblings;
  for (const Use& use : uses) {
    if (use.slot == 0 && test(*use.node)) siblings.push_back(use.node);
  }
  std::ranges::sort(siblings, {}, [](const Node* one) { return one->output()->id; });
  return siblings;
}

// The activation that alone reads a convolution with fixed weights, if there is one.
Node* activation_of(const Node& node) {
  if (!node.is("Conv2D") || node.attr<int64_t>("groups") != 1 || node.output()->uses.size() != 1)
    return nullptr;
  const auto is_fixed = [](const Value* input) { return input == nullptr || input->constant() != nullptr; };
  if (const Weight* filter = node.input(1)->constant(); filter && filter->codes())
    return nullptr;  // for int8
  Node* const next = node.output()->uses[0].node;
  const bool fits = kind_of(*next) == Kind::elementwise && next->inputs().size() == 1 &&
                    is_float(node.input_type(0).dtype) && next->output()->type == node.output()->type;
  return fits && std::all_of(node.inputs().begin() + 1, node.inputs().end(), is_fixed) ? next : nullptr;
}

// The split then needs no copy: each part is whole blocks of channels, and lies in one piece.
bool splits_freely(const Node& convolution) {
  const Dims& dims = convolution.output()->type.dims;
  return dims[0] == 1 && dims[1].value() % 16 == 0;
}

// The precision is chosen for a filter as a whole, so a tiny one must not hide in an ordinary one.
bool have_like_sizes(const Nodes& convolutions) {
  std::vector<double> peaks;
  for (const Node* one : convolutions) peaks.push_back(measure(*one->input(1)->constant()).peak);
  const auto [least, most] = std::ranges::minmax(peaks);
  return most <= 64 * least;
}

class Joiner {
 public:
  Joiner(Graph& graph, PassContext& context) : graph_(graph), context_(context) {}

  // What is built goes before the first sibling, so it is not visited. The others die where they are.
  bool run() {
    const bool convolutions = context_.fusions.on(Fusions::graph, same_input);
    const bool slices = context_.fusions.on(Fusions::graph, slices_to_split);
    for (Node& node : graph_) {
      if (convolutions && node.is("Conv2D")) join_convolutions(node);
      if (slices && (node.is("StridedSliceD") || node.is("GatherV2"))) join_slices(node);
    }
    return changed_;
  }

 private:
  static constexpr std::string_view same_input = "SameInputConv2dPass";
  static constexpr std::string_view slices_to_split = "SlicesToSplitFusionPass";

  bool is_free(const Node& node) const {
    return !is_dead(node) && !context_.lists.keeps(node) && !has_flow_attrs(node);
  }

  void join_convolutions(Node& first) {
    const Node* const activation = activation_of(first);
    const Nodes siblings = siblings_of(first, [&](const Node& other) {
      const Node* const next = activation_of(other);
      return next != nullptr && next->op == activation->op && next->attrs == activation->attrs &&
             other.attrs == first.attrs && is_free(other) && is_free(*next) && splits_freely(other) &&
             std::ranges::equal(std::span(other.input_type(1).dims).subspan(1),
                                std::span(first.input_type(1).dims).subspan(1));
    });
    if (siblings.size() < 2) return;
    int64_t bytes = 0;
    for (const Node* one : siblings) bytes += one->input_type(1).byte_size();
    const bool joins = bytes <= most_filter_bytes && have_like_sizes(siblings);
    if (!joins && siblings[0] == &first) context_.fusions.count(Fusions::graph, same_input, false);
    if (!joins) return;

    changed_ = true;
    Builder b(graph_, first.name, &first);
    Values filters, biases;
    Ints widths;
    for (const Node* one : siblings) {
      widths.push_back(one->output()->type.dims[1].value());
      filters.push_back(one->input(1));
      biases.push_back(one->input(2) != nullptr ? one->input(2)
                                                : b.expand(b.scalar_like(0, one->output()), {widths.back()}));
    }
    Value* const filter = b.concat(filters, 0);
    Value* const bias = b.concat(biases, 0);
    const bool folded = filter->constant() != nullptr && bias->constant() != nullptr;  // within its budget
    context_.fusions.count(Fusions::graph, same_input, folded);
    if (!folded) return;
    Value* const wide = b.add("Conv2D", {first.input(0), filter, bias}, first.named_attrs());
    Builder after(graph_, activation->name, &first);
    const Values parts =
        after.split(after.add(activation->op->name, {wide}, activation->named_attrs()), 1, widths);
    for (size_t i = 0; i < parts.size(); ++i) replace_uses(activation_of(*siblings[i])->output(), parts[i]);
  }

  // The part of the first axis that a node takes, if it takes all of the other axes.
  static std::optional<Range> part_taken(const Node& node) {
    const Dims& dims = node.input(0) != nullptr ? node.input_type(0).dims : Dims{};
    if (dims.empty() || !dims[0].known()) return std::nullopt;
    const int64_t size = dims[0].value();
    if (node.is("GatherV2")) {
      const Weight* const index = node.input(1)->constant();
      if (index == nullptr || index->size() != 1 || axis_in(constant_ints(node, 2)[0], std::ssize(dims)) != 0)
        return std::nullopt;
      const int64_t place = index->ints()[0] + (index->at(0) < 0 ? size : 0);
      return Range{place, place + 1};
    }
    if (!node.is("StridedSliceD") || node.attr<Ints>("strides") != Ints(dims.size(), 1) ||
        !std::equal(dims.begin() + 1, dims.end(), node.output()->type.dims.begin() + 1)) {
      return std::nullopt;
    }
    const Cut cut = cut_of(size, node.attr<Ints>("begin")[0], node.attr<Ints>("end")[0], 1);
    return Range{cut.first.value(), cut.first.value() + cut.count.value()};
  }

  // As the queries, keys and values are taken from one product.
  void join_slices(Node& first) {
    Nodes siblings =
        siblings_of(first, [&](const Node& other) { return part_taken(other) && is_free(other); });
    if (siblings.size() < 2) return;
    std::ranges::stable_sort(siblings, {}, [](const Node* one) { return part_taken(*one)->begin; });
    Ints sizes;
    int64_t done = 0;
    for (const Node* one : siblings) {
      const Range part = *part_taken(*one);
      if (part.begin != done || part.size() == 0) return;
      sizes.push_back(part.size());
      done = part.end;
    }
    if (first.input_type(0).dims[0] != done) return;

    changed_ = true;
    context_.fusions.count(Fusions::graph, slices_to_split, true);
    Builder b(graph_, first.name, &first);
    const Values parts = b.split(first.input(0), 0, sizes);
    for (size_t i = 0; i < parts.size(); ++i)
      replace_uses(siblings[i]->output(), b.reshape(parts[i], siblings[i]->output()->type.dims));
  }

  Graph& graph_;
  PassContext& context_;
  bool changed_ = false;
};

}  // namespace

void fuse_siblings(Graph& graph, PassContext& context) {
  if (!context.for_vendor && Joiner(graph, context).run()) remove_dead_code(graph, context);
}

}  // namespace omforge
