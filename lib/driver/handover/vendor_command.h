// The user's flags, on their way to the vendor's compiler.
#pragma once

#include "driver/flags/options.h"

namespace omforge {

// --keep_dtype's list has no quoting, so some names would read as other entries, or as a whole operator type.
bool can_be_listed(std::string_view node);

class VendorCommand {
 public:
  // Starts with all of the user's flags but our own.
  explicit VendorCommand(const Arguments& given);

  void set(std::string_view flag, std::string value) { arguments_.set(flag, std::move(value)); }

  // In place of the user's model. Its shapes are already those of --input_shape.
  void use_air(const std::filesystem::path& file);

  // Writes the user's keep_dtype list with these nodes added, if there are any, and uses that.
  void keep_types(std::span<const std::string> nodes, const std::filesystem::path& list, Messages& messages);

  // Uses clean copies of the config files that have a byte-order mark or carriage returns.
  void clean_configs(const std::filesystem::path& folder);

  void make_paths_absolute();

  std::vector<std::string> words() const;

 private:
  Arguments arguments_;
};

// The given flags that tell the compiler where to write something besides its output, such as --check_report.
std::vector<Argument> side_destinations(const Arguments& given);

// The file or folder that a word we do not know seems to name, as a value or after its "=". Else nothing.
std::string_view path_in_unknown_word(std::string_view word);

}  // namespace omforge
