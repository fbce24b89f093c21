// Running a file and its source model on the same inputs.
#pragma once

#include "driver/run/array_files.h"
#include "driver/verify/layers.h"
#include "import/source.h"
#include "om/load.h"
#include "support/error.h"

namespace omforge {

// Tracing the layers takes longer than the runs themselves, and only a diagnosis or a page needs it.
enum class Detail { outputs, layers };

struct FileRun {
  std::vector<Tensor> outputs;
  std::optional<Error> failure;              // instead: wrong numbers can stop a run, by becoming indices
  std::shared_ptr<const NamedModel> traced;  // the file's model, with its groups opened if that is alike
  Trace trace;
  std::map<size_t, Tensor> images;  // that AIPP made, by the inputs that they came from
};

// Loads a file once, for runs on any number of gears and samples.
class Tracer {
 public:
  explicit Tracer(const om::ModelFile& file);

  const Graph& graph() const { return whole_->loaded.graph; }
  FileRun run(std::span<const Tensor> inputs, Detail detail);

 private:
  const om::ModelFile& file_;
  std::shared_ptr<const NamedModel> whole_;
  std::optional<std::shared_ptr<const NamedModel>> ungrouped_;  // once asked for; null if there are no groups
};

struct SourceRun {
  Imported model;
  std::vector<Tensor> outputs;
  Trace trace;
};

// Runs the model as imported, in its own types and with no pass applied. It has no AIPP, so it gets the
// images that the file's made.
SourceRun run_source(const Source& source, const Graph& file, std::span<const Tensor> inputs,
                     const FileRun& file_run, Detail detail);

// Inputs for one of a file's gears, or for the whole of a file without any. The slots' shapes are fixed.
struct Seeded {
  std::vector<Tensor> inputs;
  Imported model;  // for their shapes, which showed what values suit it
};
Seeded seeded_inputs(const Source& source, const Graph& gear, const Slots& slots);

// The error that a graph's own types account for.
double limit_for(const Graph& graph);

inline constexpr double float32_limit = 1e-4;
inline constexpr double float16_limit = 3e-2;
inline constexpr double quantised_limit = 0.15;  // one step of rounding is that large

}  // namespace omforge
