#include "import/air/weight_files.h"

#include <set>

#include "import/fields.h"

namespace omforge::air {
namespace {

namespace fs = std::filesystem;

namespace field {
enum : uint32_t { graph = 7, op = 6, type = 2, attribute = 10, key = 1, value = 2, text = 2 };
}

void for_each_field(Bytes message, uint32_t number, const auto& visit) {
  for (Fields in(message); in.next();) {
    if (in.number() == number) visit(in.bytes());
  }
}

Bytes text_attribute(Bytes op, Bytes key) {
  Bytes found;
  for_each_field(op, field::attribute, [&](Bytes entry) {
    if (find_field(entry, field::key) == key)
      found = find_field(find_field(entry, field::value).value_or(""), field::text).value_or("");
  });
  return found;
}

}  // namespace

fs::path moved_with_model(const fs::path& recorded, const fs::path& folder) {
  fs::path location = recorded.relative_path();
  for (std::error_code absent; location.has_parent_path() && !exists(folder / location, absent);)
    location = fs::path(location.native().substr(location.native().find('/'))).relative_path();
  return location;
}

std::vector<fs::path> weight_files(Bytes model_bytes, const fs::path& folder) {
  std::set<fs::path> files;
  for_each_field(model_bytes, field::graph, [&](Bytes graph) {
    for_each_field(graph, field::op, [&](Bytes op) {
      if (find_field(op, field::type).value_or("").find("Const") == Bytes::npos) return;
      if (const Bytes location = text_attribute(op, "location"); !location.empty())
        files.insert(location);
      else if (const Bytes recorded = text_attribute(op, "file_path"); !recorded.empty())
        files.insert(moved_with_model(recorded, folder));
    });
  });
  return {files.begin(), files.end()};
}

}  // namespace omforge::air
