// What inspect tells of an .om file.
#pragma once

#include <map>

#include "om/flow_attrs.h"

namespace omforge::om {

using Counts = std::map<std::string, int64_t>;

struct DeviceCode {
  std::string_view kind;  // as --kernels names it
  std::string_view description;
};

// The counts by which a compiled graph's quality is judged, over all the graphs.
struct Figures {
  int64_t launches = 0;     // all but the graph's edges, events, and ops that leave the bytes where they are
  int64_t groups = 0;       // of those, the ones that stand for several nodes
  int64_t conversions = 0;  // Cast and TransData, also inside omforge's groups
};

struct Facts {
  Header header;
  int64_t file_size;
  std::vector<PartitionTable> models;
  std::string name;
  std::string chip;
  std::string compiler_version;
  std::string command;
  std::string refit_command;
  Interface interface;
  int64_t memory_size;
  int64_t zero_copy_size;
  int64_t weight_size;
  Counts operators;
  Counts tasks;
  DeviceCode device_code;
  int64_t ai_core_kernels;
  int64_t aicpu_libraries;
  Figures figures;
  std::vector<FlowRecord> flows;
  int64_t memory_bound;  // for shapes that vary, or 0
};

Facts facts_about(const ModelFile& file);

}  // namespace omforge::om
