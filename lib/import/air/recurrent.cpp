// The vendor's LSTM and GRU for one direction, as MindSpore exports them.
#include "import/air/node.h"
#include "import/forms.h"

namespace omforge::air {
namespace {

void need_plain(const SourceNode& n, size_t lengths_slot) {
  n.need_rank(0, 3);
  support(n.flag("time_major", true) && n.integer("num_proj") == 0 && !n.flag("use_peephole") &&
              n.text("activation", "tanh") == "tanh" && n.real("cell_clip", -1) <= 0 &&
              n.integer("cell_depth", 1) == 1,
          "only a plain layer, with the steps first, is supported");
  support(!has_input(n, lengths_slot) || n.rank(lengths_slot) == 1, "its lengths must be a list, not a mask");
}

bool runs_backwards(const SourceNode& n) { return n.text("direction") == "REDIRECTIONAL"; }

// From [..., gates * hidden] in the order `given`, to [1, gates * hidden, ...] in the order `wanted`.
Term regated(SourceNode& n, const Term& weights, Bytes given, Bytes wanted) {
  support(std::ranges::is_permutation(given, wanted), "the gate_order {} is not supported", given);
  const Term rows = weights.cast(n.dtype()).transposed();
  const Values gates = n.split(rows, 0, Dims(given.size(), rows.dim(0) / std::ssize(given)));
  Values ordered;
  for (const char gate : wanted) ordered.push_back(gates[given.find(gate)]);
  return n.term(n.concat(ordered, 0)).reshape(joined({{1}, rows->type.dims}));
}

Term state_in(SourceNode& n, size_t slot, const Dim& hidden) {
  const Dims dims{1, n.shape()[1], hidden};
  return has_input(n, slot) ? n.in(slot).cast(n.dtype()).reshape(dims) : n.filled(dims, 0, n.dtype());
}

Term run(SourceNode& n, Bytes op, const Values& inputs, const Dim& hidden, Attrs attrs = {}) {
  attrs.insert(attrs.end(), {{"hidden_size", hidden.value()},
                             {"direction", std::string(runs_backwards(n) ? "reverse" : "forward")}});
  return n.term(n.add(op, inputs, std::move(attrs))).reshape({n.shape()[0], n.shape()[1], hidden});
}

// The layer keeps only its last cell state. The others follow from the hidden ones, a step at a time.
Value* cell_states(SourceNode& n, const Term& y, const Term& weights, const Term& bias) {
  const int64_t steps = y.size(0);
  support(!has_input(n, 3) && !runs_backwards(n) && steps > 0 && steps <= most_instructions,
          "the cell states are given only for up to {} steps forwards, without lengths", most_instructions);
  const Term before = n.term(n.concat({state_in(n, 4, y.dim(2)), y.slice(0, {0, steps - 1})}, 0));
  const Term sums = matrix_product(n.term(n.concat({n.input(), before}, 2)), weights, false, true) + bias;
  const Values gates = n.split(sums, 2, Dims(4, y.dim(2)));
  const Term kept = n.term(gates[2]).then("Sigmoid");
  const Term added = n.term(gates[0]).then("Sigmoid") * n.term(gates[3]).then("Tanh");
  Values states{state_in(n, 5, y.dim(2))};
  for (int64_t t = 0; t < steps; ++t)
    states.push_back(
        kept.slice(0, {t, t + 1}).then("FusedMulAdd", states.back(), added.slice(0, {t, t + 1})));
  return n.concat({states.begin() + 1, states.end()}, 0);
}

// The gates are input, output, forget, and j or c for the new cell state.
Values lstm(SourceNode& n) {
  need_plain(n, 3);
  n.need_rank(1, 2);
  std::string order(n.text("gate_order", "ijfo"));
  std::ranges::replace(order, 'c', 'j');
  const Dim inputs = n.shape()[2];
  const Dim hidden = n.shape(1)[1] / 4;
  const Term weights = regated(n, n.in(1), order, "iofj");
  const Term forget = n.filled({1, hidden}, n.real("forget_bias", 0), n.dtype());
  const Term bias = regated(n, n.in(2), order, "iofj") + n.pad(forget, {0, 0, hidden * 2, hidden});
  const Term y = run(n, "CommonLSTM",
                     {n.input(), weights.slice(2, {0, inputs}), weights.slice(2, {inputs, inputs + hidden}),
                      n.pad(bias, {0, 0, 0, hidden * 4}), optional_input(n, 3), state_in(n, 4, hidden),
                      state_in(n, 5, hidden)},
                     hidden);
  return n.def().last_read >= 2 ? Values{y, y, cell_states(n, y, weights, bias)} : Values{y, y};
}

Values gru(SourceNode& n) {
  need_plain(n, 5);
  n.need_rank(2, 2);
  const Dim hidden = n.shape(2)[0];
  const auto ordered = [&](size_t slot) {
    return regated(n, has_input(n, slot) ? n.in(slot) : n.filled({hidden * 3}, 0, n.dtype()),
                   n.text("gate_order", "zrh"), "zrh");
  };
  const Term y = run(n, "CommonGRU",
                     {n.input(), ordered(1), ordered(2), n.concat({ordered(3), ordered(4)}, 1),
                      optional_input(n, 5), state_in(n, 6, hidden)},
                     hidden, {{"linear_before_reset", n.integer("reset_after", 1)}});
  return {y, y};
}

constexpr Importer importers[] = {{"DynamicGRUV2", gru}, {"DynamicRNN", lstm}};

}  // namespace

std::span<const Importer> recurrent_importers() { return importers; }

}  // namespace omforge::air
