// Losses, which a model that scores its own predictions keeps after training.
#include "import/onnx/node.h"

namespace omforge::onnx {
namespace {

Values negative_log_likelihood(SourceNode& n) {
  require(n.rank() >= 2, "it needs a batch and classes");
  n.need_rank(1, n.rank() - 1);
  Ints sizes = n.sizes(1);
  sizes.insert(sizes.begin() + 1, 1);
  Term target = n.in(1).reshape(sizes).cast(DType::i64);
  Term counted = n.term(n.scalar(1, DType::boolean)).expand(sizes);
  if (n.attribute("ignore_index") != nullptr) {
    counted = target.then("NotEqual", n.ints({n.integer("ignore_index")}));
    target = target.where(counted, 0);
  }
  Value* const class_weight =
      n.optional_input(2) != nullptr ? n.gather(n.input(2), target, 0) : n.scalar(1, n.dtype());
  const Term weight = n.term(class_weight).where(counted, 0);
  const Term likelihood = n.term(n.add("GatherElements", {n.input(), target}, {{"dim", 1}}));
  const Term loss = (-likelihood).where(counted, 0) * weight;

  const std::string reduction = n.text("reduction", "mean");
  if (reduction == "none") return {loss.reshape(n.sizes(1))};
  const Ints axes = count_up(0, n.rank());
  const Term total = loss.reduce("Sum", axes, false);
  return {reduction == "sum" ? total : total / weight.reduce("Sum", axes, false)};
}

Values softmax_cross_entropy(SourceNode& n) {
  Value* const logarithms = n.add("LogSoftmaxV2", {n.input()}, {{"axes", Ints{1}}});
  SourceNode loss = n.with_inputs({logarithms, n.input(1), n.optional_input(2)});
  return {negative_log_likelihood(loss)[0], logarithms};
}

constexpr Importer importers[] = {
    {"NegativeLogLikelihoodLoss", widened<negative_log_likelihood>},
    {"SoftmaxCrossEntropyLoss", widened<softmax_cross_entropy>},
};

}  // namespace

std::span<const Importer> loss_importers() { return importers; }

}  // namespace omforge::onnx
