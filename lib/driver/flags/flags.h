// Every flag: atc's, then ours. This one table drives parsing, checking, the hand-over, the help and the
// manual's reference.
#pragma once

#include <span>

#include "support/error.h"

namespace omforge {

// What a flag's value is.
struct Takes {
  enum Kind {
    text,
    choice,       // one of the words in `shown`
    boolean,      // may be given bare
    arrays,       // a list of files or folders of tensors
    file,         // that must exist
    config,       // a text file that must exist
    data,         // a file or folder that only the vendor's compiler looks for
    destination,  // a path to write to
  };

  Kind kind;
  std::string_view shown;
  Code code = Code::bad_value;  // for a word that is no choice, or a file that is missing
  bool any_case = false;

  bool is_path() const { return kind >= file; }
};

struct Flag {
  enum Route {
    any,       // works with every source of device code
    recorded,  // only steers the vendor's kernel compiler, so without that it is only recorded
    compiler,  // needs the vendor's compiler
    parser,    // needs it too, and needs it to read the user's own model
    ours,      // never handed over
  };

  std::string_view name;
  Takes takes;
  Route route;
  std::string_view help;
  std::string_view harmless;  // the values for which the vendor is not needed after all, split by |

  bool built_in = false;       // omforge's own compilation has it too, whatever its value
  bool aside = false;          // it says how the work is done, checked or told of, and not what is made
  bool changes_graph = false;  // ours, in a way that only our own reading of the model can carry

  bool needs_vendor(std::string_view value) const;
  // If not, the compile cache and omtool diff pass over it.
  bool shapes_result() const { return !aside && takes.kind != Takes::destination; }
};

std::span<const Flag> flags();
const Flag& flag_named(std::string_view name);

// Whether `word` is among choices that are split by |.
bool is_among(std::string_view word, std::string_view choices);

}  // namespace omforge
