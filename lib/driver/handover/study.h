// What we can find out about a model before the vendor's compiler sees it.
#pragma once

#include "driver/flags/options.h"
#include "import/onnx/vendor_parser.h"
#include "om/writer.h"

namespace omforge {

// The nodes that plain float16 would break, by the names that the vendor's compiler will know.
struct Protection {
  std::vector<std::string> nodes;
  std::vector<KeptWide> causes;

  void add(const Protection& more);  // each node once
};

struct Study {
  std::optional<Imported> model;       // as imported, if we can read it
  std::string obstacle;                // to handing it over as AIR, if there is one
  std::optional<Departure> departure;  // the gravest
  Protection protection;               // of the source
};

// Throws only for the faults that the vendor's compiler would refuse too.
Study study_model(const Options& options, Messages& messages);

struct AirModel {
  om::Interface interface;
  Protection protection;
};

AirModel write_air_model(const Options& options, const std::filesystem::path& path);

}  // namespace omforge
