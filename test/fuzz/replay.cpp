// The fuzzer's targets without libFuzzer, for any build: replay TARGET ROUNDS FOLDER
// Tries each file in the folder, and so many seeded changes of it. The one being tried is left in "input".
#include <fmt/core.h>

#include <set>

#include "fuzz.h"
#include "support/mapped_file.h"
#include "support/output_file.h"

using namespace omforge;

int main(int argc, char** argv) {
  if (argc != 4) return fmt::print(stderr, "Usage: replay TARGET ROUNDS FOLDER\n"), 2;
  const fuzz::Target target = fuzz::target_named(argv[1]);
  const std::set<std::filesystem::path> paths(std::filesystem::directory_iterator(argv[3]), {});
  fuzz::Mutator mutator;
  uint32_t tried = 0, accepted = 0;
  for (int round = 0; round <= std::stoi(argv[2]); ++round) {
    for (const auto& path : paths) {
      const std::string seed(MappedFile::open(path)->bytes());
      const std::string input = round == 0 ? seed : mutator.mutate(seed, std::mt19937(tried)());
      write_file("input", input);
      accepted += fuzz::try_input(target, input) ? 1 : 0;
      ++tried;
    }
  }
  fmt::print("{} tried, {} accepted\n", tried, accepted);
}
