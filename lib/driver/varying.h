// Our own route for a model whose shapes are not all fixed.
#pragma once

#include "driver/flags/options.h"
#include "driver/report.h"
#include "om/writer.h"

namespace omforge {

// Gives a simplified graph fixed shapes, if its sizes vary only inside it. If not, it refuses unless the file
// may be one for the host alone.
bool try_to_fix_shapes(Graph& graph, const Options& options, PassContext& context);

// In place of lower_passes(), which each fixed part then takes on its own.
std::span<const Pass> varying_passes();

// <output>_<os>_<cpu>.om, as atc names such a file.
std::string varying_file_name(const Options& options);

// Takes a graph whose precision is chosen. Gives nothing after a veto of `accept`.
std::optional<Report> write_varying(const std::filesystem::path& path, Graph graph, PassContext context,
                                    const Reuse& reuse, const om::ModelInfo& info,
                                    const om::WeightCheck& accept);

}  // namespace omforge
