// The graph at each stage as files, when DUMP_GE_GRAPH asks for them.
#pragma once

#include <atomic>

#include "driver/flags/options.h"
#include "plan/plan.h"

namespace omforge {

class GraphDumps {
 public:
  // Reads atc's variables.
  explicit GraphDumps(const Options& options);

  // Follows one graph through its stages. Gears have several, on several threads.
  class Trail {
   public:
    Trail(GraphDumps& dumps, std::optional<int64_t> gear) : dumps_(dumps), gear_(gear) {}

    void imported(const Graph& graph);
    // As run_passes(), with a dump after each pass and after the whole stage.
    void run(std::string_view stage, Graph& graph, std::span<const Pass> passes, PassContext& context);

   private:
    void reach(const std::string& stage, const Graph& graph, bool is_main);

    GraphDumps& dumps_;
    std::optional<int64_t> gear_;
    int count_ = 0;
  };

  // The graph as it is written.
  void last(const Graph& graph, const MemoryPlan& plan) const;

 private:
  bool wanted(std::string_view stage, bool is_main) const;
  void write(const Graph& graph, int number, const std::string& stage, const MemoryPlan* plan) const;

  const Options& options_;
  int detail_;  // 0 for no dumps
  std::atomic<int> stages_ = 0;
};

}  // namespace omforge
