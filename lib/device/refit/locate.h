// Finding the old weights in the file that was made from them.
#pragma once

#include "device/refit/forms.h"

namespace omforge::refitting {

// Refuses a file whose inputs and outputs are not those of the graph.
void check_interface(const std::vector<CompiledOp>& ops, const Graph& source);

// A form that gives a place's bytes.
struct Match {
  Form form;
  float peak;  // of the old values, as Weight::write reports it
};

struct Site {
  const CompiledOp* op;
  const Place* place;
  std::vector<Match> matches;  // the one taken first; any others are just as likely
  bool named = false;          // the op names the node, so the values are not the only evidence
};

class Survey {
 public:
  // Refuses a file that was not made from the old graph.
  Survey(const std::vector<CompiledOp>& ops, const Retraining& networks);

  const std::vector<CompiledOp>& ops() const { return ops_; }
  // One for each place of each op.
  const std::vector<Site>& sites() const { return sites_; }
  bool found(const Operand& operand) const { return found_.contains(operand); }

  // The source nodes that an op names.
  const std::vector<const Node*>& members(const CompiledOp& op) const { return members_.at(&op); }

  // A place that nothing explains and that might be made from the operand, or null.
  const Site* suspect_for(const Operand& operand) const;

 private:
  void find_members();
  template <class Search>
  void search(Site& site, const Search& among);
  void locate_own(Site& site);
  void locate_fold(Site& filter, Site* bias);
  void take(Site& site, std::vector<Match> matches);
  void check_explained() const;

  const std::vector<CompiledOp>& ops_;
  const Retraining& networks_;
  std::unordered_map<const CompiledOp*, std::vector<const Node*>> members_;
  std::vector<const Node*> unnamed_;  // those with constants that no op names
  std::vector<Site> sites_;
  std::vector<const Site*> unexplained_;  // those of floats that no form gives
  std::set<Operand> found_;
  std::set<Operand> folded_;
  std::set<std::pair<const CompiledOp*, Operand>> taken_;  // each op's forms, by their chief sources
};

}  // namespace omforge::refitting
