// The manual's page of operators is made from the tables of the importers.
#include <catch2/catch.hpp>
#include <fstream>
#include <map>
#include <sstream>

#include "import/air/import.h"
#include "import/caffe/import.h"
#include "import/onnx/import.h"
#include "import/tensorflow/import.h"
#include "support/text.h"

namespace omforge {
namespace {

constexpr const char* path = OMFORGE_SOURCE_ROOT "/docs/operators.md";

constexpr std::string_view head = R"(# Operators

<!-- Made by: build/test/unit_tests '[write-docs]' -->

omforge imports these. [Formats and limits](formats.md) has the settings that it refuses. A
[rule](rules.md#custom-operators) can say what any other ONNX operator stands for.
)";

std::string section(std::string_view title, const auto& names) {
  std::string text = fmt::format("\n## {} ({})\n\n", title, names.size());
  for (const auto& name : names) {
    if (text.size() - text.rfind('\n') + name.size() > 110) text.back() = '\n';
    text.append(name).append(", ");
  }
  return text.replace(text.size() - 2, 2, "\n");
}

std::string page() {
  std::map<std::string, std::vector<std::string>> domains;
  for (const std::string& name : onnx_operators()) {
    const size_t dot = name.rfind('.');
    domains[dot == std::string::npos ? "ai.onnx" : name.substr(0, dot)].push_back(name.substr(dot + 1));
  }
  std::string text(head);
  for (const auto& [domain, names] : domains) text += section("ONNX: " + domain, names);
  return text + section("Caffe", caffe_layers()) + section("TensorFlow", tensorflow_operators()) +
         section("AIR", air_operators());
}

TEST_CASE("the manual lists the operators that can be imported") {
  std::stringstream stored;
  stored << std::ifstream(path).rdbuf();
  CHECK(stored.str() == page());
}

TEST_CASE("rewrite the manual's lists of operators", "[.][write-docs]") {
  REQUIRE((std::ofstream(path) << page() << std::flush).good());
}

}  // namespace
}  // namespace omforge
