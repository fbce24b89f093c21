// What a verification found, and the lines that tell the user.
#pragma once

#include <unordered_map>

#include "driver/verify/diagnosis.h"

namespace omforge {

struct Verdict {
  struct Output {
    std::string name;
    Closeness closeness;
    bool passed;
  };

  // One set of outputs beside another.
  struct Table {
    std::string title;
    double limit;
    std::vector<Output> outputs;
    std::string failure;  // why there are no outputs to compare

    bool passed() const { return failure.empty() && std::ranges::all_of(outputs, &Output::passed); }
  };

  std::vector<Table> tables;
  Strings notes;
  bool simulated = false;                                // our compilation stood in for the vendor's file
  std::unordered_map<std::string, double> layer_errors;  // the worst of each, by the file's names
  std::optional<Diagnosis> diagnosis;
  std::optional<Strings> repair;
  std::filesystem::path repair_file;  // set if a repair was looked for

  bool passed() const { return !diagnosis && std::ranges::all_of(tables, &Table::passed); }

  std::string figures() const;  // the tables and notes

  // For a verification that failed.
  std::string finding() const;
  std::string advice() const;
};

}  // namespace omforge
