#include "driver/modes/check_report.h"

#include "import/source_nodes.h"
#include "import/unknown.h"
#include "om/message_json.h"
#include "support/environment.h"
#include "support/folders.h"
#include "support/output_file.h"

namespace omforge {
namespace {

namespace fs = std::filesystem;
using om::Json;

// The numbers are atc's.
enum class Cause { unsupported_type = 1, bad_parameter = 2 };

struct Verdict {
  std::optional<Error> error;
  std::set<std::string> unknown_nodes;
};

// An importer lists all unknown types at once, and otherwise stops at the first node that it cannot take.
Verdict try_to_import(const Options& options) try {
  const Source source = open_model(options.model_files());
  for (const std::vector<InputShape>& shapes : options.fixed_shapes()) source(shapes);
  return {};
} catch (const UnknownOperators::Refusal& refusal) {
  return {refusal, refusal.nodes};
} catch (const Error& error) {
  return {error};
}

Json cause_of(const ListedNode& node, const Verdict& verdict) {
  const auto cause = [](Cause code, const std::string& message) {
    return Json::array({{{"code", code}, {"message", message}}});
  };
  if (verdict.unknown_nodes.contains(node.name))
    return cause(Cause::unsupported_type, "The type is not supported.");
  if (!verdict.error || !verdict.error->has_place()) return nullptr;
  // The place is a word such as "node" or "layer", then the name.
  const std::string headline = verdict.error->headline();
  const bool is_place =
      std::string_view(headline).substr(headline.find(' ') + 1).starts_with('"' + node.name + '"');
  return is_place ? cause(Cause::bad_parameter, verdict.error->what()) : nullptr;
}

// Null if the model cannot be listed, or failed for a reason other than an operator.
Json report_on(const Options& options, const Verdict& verdict) {
  std::vector<ListedNode> nodes;
  try {
    nodes = source_nodes(options.model_files());
  } catch (const Error&) {
    if (!verdict.error) throw;
  }
  Json ops = Json::array();
  size_t failed = 0;
  for (const ListedNode& node : nodes) {
    const Json cause = cause_of(node, verdict);
    Json& op = ops.emplace_back(
        Json{{"name", node.name}, {"type", node.type}, {"result", cause.is_null() ? "success" : "failed"}});
    if (cause.is_null()) continue;
    op["cause"] = cause;
    ++failed;
  }
  if (verdict.error && failed == 0) return nullptr;
  return {{"name", options.model.stem().string()},
          {"result", failed == 0 ? "success" : "failed"},
          {"total", nodes.size()},
          {"pass", nodes.size() - failed},
          {"fail", failed},
          {"op", std::move(ops)}};
}

fs::path save(const Options& options, const Json& report) {
  const Arguments& given = options.arguments;
  const fs::path path = given.has("check_report")
                            ? fs::path(given["check_report"])
                            : fs::path(environment("ASCEND_WORK_PATH")) / "check_result.json";
  const fs::path sources[] = {options.model, given["weight"]};
  refuse_to_replace(sources, path);
  write_file(path, om::json_text(report));
  return path;
}

// The model's own fault is what the user needs to see, even in a folder that cannot be written to.
void save_failure(const Options& options, const Verdict& verdict, Messages& messages) try {
  const Json report = report_on(options, verdict);
  if (!report.is_null()) save(options, report);
} catch (const Error& error) {
  messages.warn("the check report is lost: {}", error.headline());
}

}  // namespace

Report check_model(const Options& options, Messages& messages) {
  Verdict verdict = try_to_import(options);
  // atc checks a model without knowing the sizes of its inputs. Only the ONNX importer has looked at every
  // operator's type by the time that it asks for them.
  const bool lacks_sizes = options.framework() == Framework::onnx && verdict.error &&
                           verdict.error->code() == Code::bad_value && !verdict.error->has_place() &&
                           !options.arguments.has("input_shape");
  if (lacks_sizes) {
    messages.warn("only the operators' types were checked, since {}; {}", verdict.error->what(),
                  verdict.error->fix());
    verdict = {};
  }
  if (!verdict.error) return {.files = {save(options, report_on(options, verdict))}};
  save_failure(options, verdict, messages);
  throw Error(*verdict.error);
}

void report_failed_operators(const Options& options, const Error& error, Messages& messages) {
  if (error.code() != Code::unsupported_operator) return;
  const Verdict verdict = try_to_import(options);
  if (verdict.error) save_failure(options, verdict, messages);
}

}  // namespace omforge
