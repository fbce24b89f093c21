// Products, normalisations and recurrent cells.
#include "import/forms.h"
#include "import/tensorflow/channels.h"
#include "import/tensorflow/node.h"

namespace omforge::tensorflow {
namespace {

Values product(SourceNode& n) {
  require(n.rank(0) >= 2 && n.rank(1) >= 2, "it needs two matrices");
  return {matrix_product(n.in(0), n.in(1), n.flag("transpose_a") || n.flag("adj_x"),
                         n.flag("transpose_b") || n.flag("adj_y"))};
}

Values einsum(SourceNode& n) { return {einstein_sum(n, n.text("equation"), n.inputs())}; }

bool has_channels_first(const SourceNode& n) { return n.text("data_format").starts_with("NC"); }

Values bias_add(SourceNode& n) {
  n.need_rank(1, 1);
  Dims dims = n.shape(1);
  if (has_channels_first(n) && n.rank() > 2) dims.resize(n.rank() - 1, 1);
  return {n.in(0) + n.reshape(n.input(1), dims)};
}

Values softmax(SourceNode& n) { return {n.in(0).then(n.is("Softmax") ? "SoftmaxV2" : "LogSoftmaxV2")}; }

// Gives the loss and its gradient. The sparse form has each row's class in place of its probabilities.
Values cross_entropy(SourceNode& n) {
  const bool is_sparse = n.def().op.starts_with("Sparse");
  const Term scores = is_sparse ? n.in(0) : n.in(0).expand(broadcast(n.shape(0), n.shape(1)));
  require(scores->type.rank() == 2, "it needs a matrix of scores");
  if (is_sparse) n.need_rank(1, 1);
  const Term logs = scores.then("LogSoftmaxV2");
  const Term labels = is_sparse ? hot_places(n.in(1), scores.dim(1), -1) : n.in(1);
  const Term terms = is_sparse ? logs.where(labels, 0) : logs * labels;
  return {-terms.reduce("Sum", {1}, false), logs.then("Exp") - labels.cast(n.dtype())};
}

// Models that were frozen in training mode are common, and then use each batch's own statistics.
Values batch_norm(SourceNode& n) {
  require(n.rank() >= 4, "it needs a batch of images");
  const Term x = (has_channels_first(n) ? n.in(0) : channels_first(n.in(0))).cast(n.dtype(1));
  const auto restored = [&](const Term& y) {
    return has_channels_first(n) ? y.cast(n.dtype()) : channels_last(y.cast(n.dtype()));
  };
  const float epsilon = n.real("epsilon", 1e-4F);
  if (!n.flag("is_training", true)) {
    return {restored(n.term(
        n.add("BatchNorm", {x, n.input(1), n.input(2), n.input(3), n.input(4)}, {{"epsilon", epsilon}})))};
  }
  Ints axes = count_up(1, n.rank());
  axes[0] = 0;
  const Term mean = x.reduce("Mean", axes);
  const Term centred = x - mean;
  const Term variance = centred.then("Square").reduce("Mean", axes);
  const Term factor = (variance + epsilon).then("Rsqrt") * n.reshape(n.input(1), mean->type.dims);
  Values outputs{restored(centred * factor + n.reshape(n.input(2), mean->type.dims))};
  if (n.real("exponential_avg_factor", 1) != 1) return outputs;
  const Dim count = omforge::product(x->type.dims) / x.dim(1);
  outputs.push_back(mean.reshape(n.shape(1)));
  outputs.push_back((variance * count / greatest(count - 1, 1)).reshape(n.shape(1)));
  return outputs;
}

Values old_batch_norm(SourceNode& n) {
  Term factor = (n.in(2) + n.real("variance_epsilon", 0)).then("Rsqrt");
  if (n.flag("scale_after_normalization")) factor = factor * n.input(4);
  return {n.in(0) * factor + (n.in(3) - n.in(1) * factor)};
}

Values local_response(SourceNode& n) {
  n.need_rank(0, 4);
  const int64_t size = (Dim(n.integer("depth_radius", 5)) * 2 + 1).value();
  return {channels_last(local_response_norm(channels_first(n.in(0)), size,
                                            n.real("alpha", 1) * static_cast<float>(size),
                                            n.real("beta", 0.5F), n.real("bias", 1)))};
}

// The inputs from `first` on are the weights, the three peepholes and the bias.
Values lstm_step(SourceNode& n, size_t first, Value* x, const Term& c, Value* h) {
  const bool is_new = n.is("BlockLSTMV2");
  const Term sums = matrix_product(n.term(n.concat({x, h}, 1)), n.in(first)) + n.input(first + 4);
  const Values gates = n.split(sums, 1, Dims(4, c.dim(1)));
  const auto gate = [&](Term sum, const Term& state, size_t peephole) {
    return (n.flag("use_peephole") ? sum + state * n.input(first + peephole) : sum).then("Sigmoid");
  };
  const Term enter = gate(n.term(gates[0]), c, 1);
  const Term keep = gate(n.term(gates[is_new ? 1 : 2]) + (is_new ? 0 : n.real("forget_bias", 1)), c, 2);
  const Term news = n.term(gates[is_new ? 2 : 1]).then("Tanh");
  Term state = news * enter + c * keep;
  if (const float limit = n.real("cell_clip", is_new ? 0 : 3); limit > 0)
    state = state.then("ClipByValue", -limit, limit);
  const Term show = gate(n.term(gates[3]), state, 3);
  const Term squashed = state.then("Tanh");
  return {enter, state, keep, show, news, squashed, squashed * show};
}

Values lstm_cell(SourceNode& n) { return lstm_step(n, 3, n.input(0), n.in(1), n.input(2)); }

// It gives every step's gates and state, which the vendor's layer does not, so it is unrolled.
Values lstm_layer(SourceNode& n) {
  n.need_rank(1, 3);
  const int64_t steps = n.in(1).size(0);
  support(steps > 0 && steps <= most_instructions, "it must have 1 to {} steps", most_instructions);
  std::vector<Values> rows(7);
  Term c = n.in(2);
  Value* h = n.input(3);
  for (int64_t step = 0; step < steps; ++step) {
    const Values results =
        lstm_step(n, 4, n.in(1).slice(0, {step, step + 1}).reshape(part(n.shape(1), 1)), c, h);
    c = n.term(results[1]);
    h = results[6];
    for (size_t i = 0; i < rows.size(); ++i)
      rows[i].push_back(n.reshape(results[i], {1, c.dim(0), c.dim(1)}));
  }
  const Term used = n.term(n.iota(steps)).reshape({steps, 1, 1}).then("Less", n.cast(n.input(0), DType::i64));
  Values outputs;
  for (Values& column : rows) outputs.push_back(n.term(n.concat(std::move(column), 0)).where(used, 0));
  return outputs;
}

Values gru_cell(SourceNode& n) {
  const Term h = n.in(1);
  const auto dense = [&](Value* state, size_t weights) {
    return matrix_product(n.term(n.concat({n.input(0), state}, 1)), n.in(weights)) + n.input(weights + 2);
  };
  const Values gates = n.split(dense(h, 2).then("Sigmoid"), 1, Dims(2, h.dim(1)));
  const Term news = dense(h * gates[0], 3).then("Tanh");
  return {gates[0], gates[1], news, (h - news) * gates[1] + news};
}

constexpr Bytes norm_ports = "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3";
constexpr Bytes lstm_ports = "i cs f o ci co h";

constexpr Importer importers[] = {
    {"BatchMatMul", product},
    {"BatchMatMulV2", product},
    {"BatchMatMulV3", product},
    {"BatchNormWithGlobalNormalization", old_batch_norm},
    {"BiasAdd", bias_add},
    {"BiasAddV1", bias_add},
    {"BlockLSTM", lstm_layer, lstm_ports},
    {"BlockLSTMV2", lstm_layer, lstm_ports},
    {"Einsum", einsum},
    {"FusedBatchNorm", batch_norm, norm_ports},
    {"FusedBatchNormV2", batch_norm, norm_ports},
    {"FusedBatchNormV3", batch_norm, norm_ports},
    {"GRUBlockCell", gru_cell, "r u c h"},
    {"LRN", local_response},
    {"LSTMBlockCell", lstm_cell, lstm_ports},
    {"LogSoftmax", softmax},
    {"MatMul", product},
    {"Softmax", softmax},
    {"SoftmaxCrossEntropyWithLogits", cross_entropy, "loss backprop"},
    {"SparseSoftmaxCrossEntropyWithLogits", cross_entropy, "loss backprop"},
};

}  // namespace

std::span<const Importer> layer_importers() { return importers; }

}  // namespace omforge::tensorflow
