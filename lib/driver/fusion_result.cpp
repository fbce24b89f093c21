#include "driver/fusion_result.h"

#include <unistd.h>

#include "support/environment.h"
#include "support/log.h"
#include "support/output_file.h"
#include "support/text.h"

namespace omforge {
namespace {

namespace fs = std::filesystem;

// Pass names are plain words. Building this as a JSON value would show in the time of a small conversion.
std::string fusion_result(const Fusions& fusions) {
  const auto entry = [](const auto& pass) {
    return fmt::format(R"(
            "{}": {{
                "effect_times": "{}",
                "match_times": "{}"
            }})",
                       pass.first, pass.second.effects, pass.second.matches);
  };
  return fmt::format(R"({{
    "session_and_graph_id_0_0": {{
        "graph_fusion": {{{}
        }},
        "ub_fusion": {{{}
        }}
    }}
}}
)",
                     join(fusions.counts(Fusions::graph), ",", entry),
                     join(fusions.counts(Fusions::ub), ",", entry));
}

}  // namespace

// The file appears by a rename, so of jobs that share a folder, the last leaves its own, and whole.
void write_fusion_result(const Arguments& given, const Fusions& fusions) {
  if (given["export_compile_stat"] == "0") return;
  const std::string_view work_path = environment("ASCEND_WORK_PATH");
  const fs::path folder = work_path.empty() ? "." : fs::path(work_path) / "FE" / std::to_string(getpid());
  // Root could write even there, but nobody asked for this file.
  std::error_code absent;
  if ((fs::status(folder, absent).permissions() & fs::perms::owner_write) == fs::perms::none) return;
  try {
    update_file(folder / "fusion_result.json", fusion_result(fusions));
  } catch (const Error& error) {
    log::info("{}", error.what());
  }
}

}  // namespace omforge
