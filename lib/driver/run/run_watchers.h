// What omtool run can record of a run: the results of its layers, and their times.
#pragma once

#include <cmath>
#include <filesystem>
#include <unordered_map>

#include "driver/run/source_names.h"
#include "exec/observer.h"

namespace omforge {

// Writes layers as row-major .npy files, and index.json, which gives their source names.
class LayerDump {
 public:
  // Refuses a pattern that no node of the graph matches.
  LayerDump(const om::LoadedModel& model, const Strings& patterns, std::filesystem::path folder);

  void operator()(const Step& step);
  std::string finish() const;  // returns a line for the user

 private:
  struct Entry {
    const Value* value;
    Type type;
    std::string file;
  };

  SourceNames source_name_;
  std::filesystem::path folder_;
  std::unordered_map<const Value*, size_t> chosen_;  // with the place of each one's entry, once it has one
  std::vector<Entry> entries_;
};

class Profile {
 public:
  explicit Profile(const om::LoadedModel& model) : source_name_(model) {}

  void operator()(const Step& step);
  void end_run();

  // Writes every node's time, and returns a table of the slowest nodes and operators.
  std::string finish(const std::filesystem::path& path) const;

 private:
  struct Entry {
    const Node* node;
    double seconds = 0;      // in this run, with all its rounds
    double best = HUGE_VAL;  // of the runs that have ended
  };

  SourceNames source_name_;
  std::unordered_map<const Node*, size_t> places_;
  std::vector<Entry> entries_;
};

}  // namespace omforge
