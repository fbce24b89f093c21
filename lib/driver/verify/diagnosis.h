// Where a file first departs from its source model, and why.
#pragma once

#include "driver/verify/runs.h"
#include "driver/verify/trials.h"

namespace omforge {

struct Diagnosis {
  enum Cause { weights, precision, rewrite, unknown };

  Cause cause = unknown;
  std::string node;  // the source's; empty if no layer could be compared
  std::string op;
  Strings absorbed;       // the source nodes that are fused with it
  std::string file_node;  // that computes them
  std::string why;

  // "node "conv1" (Conv2D, fused with "bn1")"
  std::string place() const;
};

// A case on which a file was run beside its model.
struct Mismatch {
  const om::ModelFile& file;
  const FileRun& ours;
  const SourceRun& source;
  const Case& failed;
  Tolerance tolerance;
};

// The cause is found by experiment: it is whatever change to the conversion makes the case pass.
Diagnosis diagnose(const Mismatch& mismatch, const Trials& trials);

// A fresh conversion, if the file differs from it in its weights alone.
std::optional<om::ModelFile> with_right_weights(const om::ModelFile& file, const Trials& trials);

// For a case that passes all the same: the first node that ran with other weights than that conversion has.
std::optional<Diagnosis> find_wrong_weights(const Mismatch& mismatch, const om::ModelFile& fresh);

}  // namespace omforge
