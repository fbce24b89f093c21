// A report on an .om file of any maker: one page that needs nothing else, or a graph for Graphviz.
#pragma once

#include <filesystem>

#include "driver/flags/options.h"
#include "driver/report.h"
#include "om/model_file.h"

namespace omforge {

struct Verdict;

// A path that ends in .dot or .gv gets the graph. The verdict may be null.
void write_report(const std::filesystem::path& path, const om::ModelFile& file, const Verdict* verdict);

// Writes the page of --report, if there is one, for the last of the report's files.
void write_page(const Options& options, Report& report, const Verdict* verdict, Messages& messages);

}  // namespace omforge
