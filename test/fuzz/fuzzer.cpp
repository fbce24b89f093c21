// One libFuzzer program for all the parsers: fuzzer --target=NAME [LIBFUZZER_OPTION...] CORPUS
#include <span>

#include "fuzz.h"

using namespace omforge::fuzz;

namespace {
Target chosen = nullptr;
}

extern "C" {

size_t LLVMFuzzerMutate(char* data, size_t size, size_t room);

int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  constexpr Text flag = "--target=";
  Text name;
  for (const Text word : std::span(*argv, *argc)) {
    if (word.starts_with(flag)) name = word.substr(flag.size());
  }
  chosen = target_named(name);
  return 0;
}

int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try_input(chosen, {data, size});
  return 0;
}

// libFuzzer's own changes have a share, since they use the values that the code compares its input with.
size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t room, unsigned seed) {
  static Mutator mutator;
  return seed % 4 == 0 ? LLVMFuzzerMutate(data, size, room)
                       : mutator.mutate({data, size}, seed).copy(data, room);
}

}  // extern "C"
