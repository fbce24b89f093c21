// The command line as one checked value.
#pragma once

#include <filesystem>

#include "driver/flags/arguments.h"
#include "driver/messages.h"
#include "import/open.h"
#include "om/records.h"
#include "passes/passes.h"
#include "passes/ports.h"
#include "support/log.h"

namespace omforge {

// How the output is made.
enum class Route { own_kernels, no_kernels, vendor, air, refit };

// If the flags rule out the vendor's compiler, whether it is installed or not.
std::optional<Route> route_without_vendor(const Arguments& given);

bool asks_to_verify(const Arguments& given);

struct Options {
  Arguments arguments;
  std::string command;  // recorded in the file

  Route route = Route::own_kernels;
  std::optional<std::filesystem::path> vendor_atc;  // on the vendor's route, unless there is none

  std::filesystem::path model;
  std::string output;          // without ".om"
  const Chip* chip = nullptr;  // null for one that only the vendor may know
  std::vector<InputShape> input_shapes;
  om::Gears gears;  // for the sizes that are -1
  bool has_ranges = false;
  Format input_format = Format::nchw;
  std::optional<Precision> precision;  // absent for a mode that only the vendor has
  PortTypes port_types;
  bool auto_keep_dtype = true;
  log::Level log_level = log::Level::off;
  std::function<Source(const ModelFiles&)> open = open_model;  // a batch may have it open already

  std::string_view mode() const { return arguments.has("mode") ? arguments["mode"] : "0"; }
  bool compiles_ourselves() const { return route == Route::own_kernels || route == Route::no_kernels; }
  bool compiles() const { return is_among(mode(), "0|7|30"); }
  bool verifies() const { return compiles() && !arguments.has("singleop") && asks_to_verify(arguments); }
  bool has_external_weights() const { return is_among(arguments["external_weight"], "1|2"); }

  // The first argument that keeps us from making the graph that the vendor's parser would, if any.
  const Argument* needs_vendor_parser() const;

  // For each gear, or just once without gears.
  std::vector<std::vector<InputShape>> fixed_shapes() const;

  Framework framework() const;
  ModelFiles model_files() const;  // for open_model

  PassContext pass_context(bool read_all_weights) const;
};

// Checks every value and chooses the route, but opens none of the files.
Options parse_options(Arguments arguments, std::string command, Messages& messages);

// Checks that the files which the flags name can be read.
void check_files(const Options& options);

}  // namespace omforge
