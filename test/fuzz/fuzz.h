// What the fuzzer and its quick stand-in, replay, share: the targets, and changes to their inputs.
#pragma once

#include <map>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace omforge::fuzz {

using Text = std::string_view;

// Between the parts of an input, such as flags and a model. seed.py has it too.
inline constexpr Text separator = "\n====\n";

// Takes an input all the way that a user's file would go. It writes its files into the current folder.
using Target = void (*)(Text input);

// Exits, listing the names, if this is none of them.
Target target_named(Text name);

// Whether the input was accepted. Aborts if it ends in anything but a result or an error with a code of its
// own.
bool try_input(Target target, Text input);

// Changes inputs and keeps their form: a message's lengths stay right, and a text's words stay words. Blind
// changes would seldom get past the parsers. It knows no schema, but borrows pieces of the inputs it has
// seen.
class Mutator {
 public:
  std::string mutate(Text input, uint32_t seed);

 private:
  size_t below(size_t count) { return random_() % count; }
  bool one_in(size_t count) { return below(count) == 0; }
  template <class Items>
  auto& any_of(Items& items) {
    return items[below(std::size(items))];
  }

  // Keeps a piece, and gives one that was seen in the same kind of place.
  std::string trade(uint64_t place, Text piece);

  int64_t number(int64_t old);
  std::string blob(std::string bytes);
  std::string packed(Text bytes);
  std::string word(Text old);
  std::string text(Text input);
  std::string value(Text bytes, uint64_t place);
  std::string message(Text bytes, uint64_t place);
  std::string container(std::string file);
  std::string part(Text bytes);

  std::minstd_rand random_;
  std::map<uint64_t, std::vector<std::string>> seen_;
  std::vector<std::string> names_;  // in the current input
};

}  // namespace omforge::fuzz
