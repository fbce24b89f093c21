// docs/operators.md ends in a list that is made from the table of importers.
#include <catch2/catch.hpp>
#include <fstream>
#include <map>
#include <sstream>

#include "import/onnx/import.h"
#include "support/text.h"

namespace omforge {
namespace {

constexpr std::string_view marker = "<!-- The rest is written by: build/test/unit_tests '[write-docs]' -->\n";

constexpr const char* page_path = OMFORGE_SOURCE_ROOT "/docs/operators.md";

std::string read_page() {
  std::stringstream text;
  text << std::ifstream(page_path).rdbuf();
  return text.str();
}

std::string current_page() {
  std::map<std::string, std::vector<std::string>> domains;
  for (const std::string& name : onnx_operators()) {
    const size_t dot = name.rfind('.');
    domains[dot == std::string::npos ? "ai.onnx" : name.substr(0, dot)].push_back(name.substr(dot + 1));
  }
  std::string page = read_page();
  REQUIRE(page.find(marker) != std::string::npos);
  page.resize(page.find(marker) + marker.size());
  for (const auto& [domain, names] : domains) {
    page += fmt::format("\n### {} ({})\n\n", domain, names.size());
    for (const std::string& name : names) {
      if (page.size() - page.rfind('\n') + name.size() > 110) page.back() = '\n';
      page += name + ", ";
    }
    page.replace(page.size() - 2, 2, "\n");
  }
  return page;
}

TEST_CASE("the manual lists the operators that can be imported") { CHECK(read_page() == current_page()); }

TEST_CASE("rewrite the manual's list of operators", "[.][write-docs]") {
  const std::string page = current_page();
  REQUIRE((std::ofstream(page_path) << page << std::flush).good());
}

}  // namespace
}  // namespace omforge
