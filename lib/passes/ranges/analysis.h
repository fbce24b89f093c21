// The parts of find_misfits(). ../ranges.cpp says how it works.
#pragma once

#include <cmath>

#include "ops/op.h"
#include "passes/demands.h"
#include "passes/ranges/idioms.h"

namespace omforge::value_ranges {

inline constexpr double ordinary_bound = 1024;  // of an activation that nothing is known about
inline constexpr double headroom =
    256;                              // of the largest element over what inputs of size 1 would make typical
inline constexpr double modest = 16;  // a constant beyond this, or below its inverse, tells of a scale
inline constexpr double tiny = 0x1p-10;  // below this, much of a tensor is subnormal in float16
inline constexpr double large_gain = 8;  // of a layer: the size of its result for inputs of size 1
inline constexpr double huge_weight = 0x1p13;
inline constexpr int64_t most_elements_read = 1024;

struct Estimate {
  double typical = 1;
  double bound = ordinary_bound;  // pessimistic
  double least = 0;               // the epsilon that keeps it from zero; of a constant, its smallest value
  bool inverse = false;           // large only where what it will multiply is small
  double positive = 0;            // the typical size of the part that a Relu has already passed
};

inline constexpr Estimate unit{1, 1};
inline constexpr Estimate unbounded{1, INFINITY};

inline Estimate of_size(double typical) { return {typical, std::max(ordinary_bound, headroom * typical)}; }

// Trained layers and BatchNorm are taken to suit whatever they get, within reason.
inline double settled(double typical) { return typical > tiny && typical < ordinary_bound ? 1 : typical; }

inline bool is_trusted(const Weight& weight) { return weight.size() > most_elements_read; }

class Analysis {
 public:
  Analysis(const Graph& graph, bool read_all, bool exact_codes)
      : graph_(graph),
        read_all_(read_all),
        exact_codes_(exact_codes),
        feeds_weights_(feeds_weights(graph)),
        learned_(graph.value_count()),
        estimates_(graph.value_count()),
        misfits_(graph.value_count()) {}

  std::vector<Misfit> run() && {
    follow(graph_);
    const Reach reach{[&](const Demand& demand) { return reaches(demand); },
                      [&](const Node& node, const Demand& demand) { return passes(node, demand); }};
    spread_demands(graph_, std::move(demands_), reach, misfits_);
    return std::move(misfits_);
  }

 private:
  const Estimate& in(const Node& node, size_t slot) const { return estimates_[node.input(slot)->id]; }
  bool at_edge(const Value& value) const { return !learned_[value.id] || !feeds_weights_[value.id]; }
  bool at_edge(const Node& node) const { return at_edge(*node.output()); }

  // In ../ranges.cpp.
  bool reaches(const Demand& demand) const;
  bool passes(const Node& node, const Demand& demand) const;
  void follow(const Graph& graph);
  void note_learning(const Node& node);
  bool reads_learned(const Node& node) const;
  static bool reads_table(const Node& node);
  void follow_subgraphs(const Node& node);
  void guard_decision(const Node& node);
  void judge(const Node& node);
  void mark(const Value& value, std::string_view reason);
  void demand(const Node& node, size_t slot, std::string_view reason, Need need = Need::digits);
  void amplifies(const Node& node, size_t slot);
  Estimate estimate_of(const Node& node);

  // In layers.cpp.
  void guard_steps(const Node& node);
  static double scale_of(const Node& node);
  static Estimate decoded(const Node& node);
  Estimate constant(const Value& value) const;
  Estimate largest_input(const Node& node) const;
  Estimate move(const Node& node);
  Estimate normalize(const Node& node);
  Estimate cast(const Node& node);
  Estimate reduce(const Node& node);
  void guard_raw_sums(const Node& node, const Estimate& sum);
  Estimate sum_of_products(const Node& node);
  Estimate correlation(const Node& node, double root_depth) const;
  Estimate layer(const Node& node, size_t data_slot, double root_depth);

  // In arithmetic.cpp.
  Estimate scaled(const Node& node, size_t slot, const Estimate& factor);
  Estimate product_of(const Node& node);
  Estimate power_of(const Node& node, double exponent);
  Estimate quotient_of(const Node& node);
  Estimate guarded(const Node& node, Estimate result);
  void guard_cancellation(const Node& node);
  void guard_moments(const Node& node);
  void guard_coupling(const Node& node);
  Estimate sum_of(const Node& node);
  Estimate affine(const Node& node);
  Estimate elementwise(const Node& node);

  const Graph& graph_;
  bool read_all_;
  bool exact_codes_;
  std::vector<bool> feeds_weights_;  // these four are by value
  std::vector<bool> learned_;
  std::vector<Estimate> estimates_;
  std::vector<Misfit> misfits_;
  std::vector<Demand> demands_;
};

}  // namespace omforge::value_ranges
