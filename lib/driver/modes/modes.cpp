#include "driver/modes/modes.h"

#include "import/source_json.h"
#include "om/model_text.h"
#include "support/folders.h"
#include "support/output_file.h"

namespace omforge {
namespace {

void make_json(const Options& options, const std::filesystem::path& file, const TextSink& sink) {
  if (options.mode() == "5") return om::dump_json(file, sink);
  if (!options.arguments.has("framework")) return om::om_json(file, sink);
  if (options.arguments["dump_mode"] != "1") return source_json(options.framework(), file, sink);
  ModelFiles files = options.model_files();
  files.model = file;
  const Imported model = open_model(files)(options.fixed_shapes().front());
  om::graph_json(model.graph, file.stem(), options.input_format, sink);
}

// As write_file(), for a text that comes in parts.
void write_parts(const std::filesystem::path& path, const std::function<void(const TextSink&)>& make) {
  if (is_stream(path)) {
    std::string text;
    make([&](std::string_view part) { text += part; });
    return write_file(path, text);
  }
  OutputFile file(path, 0);
  int64_t end = 0;
  make([&](std::string_view part) { file.write(std::exchange(end, end + std::ssize(part)), part); });
  file.commit();
}

}  // namespace

Report describe_file(const Options& options, Messages& messages) {
  const std::filesystem::path file = options.arguments["om"];
  if (options.mode() == "6") {
    messages.show(om::model_info(file));
    return {};
  }
  const std::filesystem::path json = options.arguments["json"];
  refuse_to_replace({&file, 1}, json);
  write_parts(json, [&](const TextSink& sink) { make_json(options, file, sink); });
  return {.files = {json}};
}

}  // namespace omforge
