// Checks the device library's own objects against the vendor's layouts and casts, in the folder given.
#include "core/golden.h"

#include <iostream>

namespace {

void report(const char* kind, const omforge::golden::Outcome& outcome) {
  std::cout << outcome.cases << ' ' << kind << '\n';
  for (const std::string& name : outcome.failures) std::cout << "wrong: " << name << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  report("layouts", omforge::golden::check_layouts(argv[1]));
  report("casts", omforge::golden::check_casts(argv[1]));
}
