// Writing an .om file.
#pragma once

#include <filesystem>
#include <functional>

#include "om/graph_def.h"
#include "support/spare_file.h"

namespace omforge {
class Program;
}

namespace omforge::om {

// A library for the chip's ARM core, the program that it runs, and each launch's own arguments.
struct DeviceCode {
  ProgramOp op;
  std::string_view library;
  std::string entry;
  std::shared_ptr<const Program> program;
  std::vector<std::string> launches;
};

struct ModelInfo {
  std::string name;
  std::string soc_version;
  std::string framework;
  std::string command;
  Format input_format = Format::nchw;
  Gears gears;
  // For --singleop: a ModelDef with the attributes by which the runtime finds the file.
  std::string single_op;
  SpareFile* spare = nullptr;
};

struct Written {
  Interface interface;
  int64_t file_size = 0;
  std::vector<std::filesystem::path> weight_files;
};

// Rounding a weight is the first time that all of it is read. This sees the largest magnitude, and can veto.
using WeightCheck = std::function<bool(const Weight& weight, float peak)>;

// Without device code the file has a task that no runtime knows, so that loading fails instead of computing
// nothing. After a veto nothing is written or returned.
std::optional<Written> write_om(const std::filesystem::path& path, const Graph& graph, const MemoryPlan& plan,
                                const ModelInfo& model, const DeviceCode* code, const WeightCheck& accept);

// One model of a file whose shapes vary.
struct Part {
  std::string name;
  const Graph* graph;
  MemoryPlan plan;
  bool fixed = false;
};

// The first part is the root. Such a file has no device code.
std::optional<Written> write_parts(const std::filesystem::path& path, std::span<const Part> parts,
                                   const ModelInfo& model, std::optional<int64_t> memory_bound,
                                   const WeightCheck& accept);

// For --save_original_model: a graph that is not compiled, with its constants inside. Nothing can run it.
void write_uncompiled(const std::filesystem::path& path, const Graph& graph, Format input_format);

// The ModelDef around encoded graphs, up to its attributes. With no more, it is an AIR file.
std::string model_def(std::string_view name, const Strings& graphs);

}  // namespace omforge::om
