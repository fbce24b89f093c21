// The one error type: a code, what went wrong, where, and what to do about it.
#pragma once

#include <fmt/core.h>

#include <exception>
#include <string>
#include <string_view>

namespace omforge {

// The numbers are atc's, because scripts look for them.
enum class Code {
  bad_value = 10001,
  bad_shape_syntax = 10002,
  bad_parameter = 10003,
  missing_path = 10004,
  not_true_or_false = 10005,
  not_zero_or_one = 10006,
  bad_framework = 10007,
  missing_weight = 10008,
  gear_conflict = 10009,
  bad_log_level = 10010,
  dim_not_positive = 10011,
  dim_too_large = 10013,
  dim_not_a_number = 10014,
  unknown_name = 10016,
  not_an_input = 10017,
  misplaced_batch = 10018,
  misplaced_image_size = 10019,
  bad_image_gear = 10020,
  path_too_long = 10021,
  output_is_folder = 10022,
  bad_single_op_path = 10023,
  unreadable_single_ops = 10024,
  bad_single_op_json = 10025,
  no_single_op_type = 10026,
  bad_single_op_tensor = 10027,
  no_attribute_name = 10029,
  bad_attribute_value = 10030,
  no_free_batch = 10031,
  bad_json = 10032,
  half_input_with_aipp = 10034,
  too_few_gears = 10035,
  gear_not_positive = 10038,
  repeated_gear = 10039,
  range_with_gears = 10040,
  unloadable_model = 10041,
  compression_conflict = 10047,
  bad_range = 10048,
  range_rank_differs = 10049,
  size_out_of_range = 10050,
  bad_aipp = 10052,
  missing_flag = 10054,
  unsupported_option = 10055,
  precision_conflict = 10056,
  needless_framework = 10057,
  no_gears = 10058,
  unknown_format = 10061,
  unreadable_file = 13000,
  unwritable_file = 13004,
  bad_operator_setting = 13014,
  empty_graph = 16001,
  no_graph = 16004,
  unsupported_operator = 19010,
  invalid_model = 19025,
  internal = 19999,
  no_device_code = 20001,
  // Ours.
  cannot_refit = 20100,
  vendor_failed = 20101,
  bad_vendor_output = 20102,
  mismatch = 20110,
};

class Error : public std::exception {
 public:
  // Without a fix, the code's usual remedy is shown.
  Error(Code code, std::string what, std::string fix = {});

  Code code() const { return code_; }
  const char* what() const noexcept override { return what_.c_str(); }
  const std::string& fix() const { return fix_; }

  // Names the place, such as a node, unless a deeper caller already has.
  void locate(std::string place);
  // Names what the place lies in, such as a gear.
  void within(const std::string& whole) { place_ = place_.empty() ? whole : whole + ", " + place_; }
  bool has_place() const { return !place_.empty(); }

  // What went wrong, after the place.
  std::string headline() const;

  // The lines that a user sees, starting with the code.
  std::string report() const;

 private:
  Code code_;
  std::string what_;
  std::string fix_;
  std::string place_;
};

// Inside a handler: whatever was thrown, as an Error.
Error current_error();

// Out of line, so that a check costs its caller a test and a jump.
[[noreturn, gnu::cold]] void throw_error(Code code, fmt::string_view text, fmt::format_args args);

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Code code, fmt::format_string<const Args&...> text,
                                                 const Args&... args) {
  throw_error(code, text, fmt::make_format_args(args...));
}

// Refuses a model that breaks its format's rules.
template <class... Args>
[[gnu::always_inline]] inline void require(bool holds, fmt::format_string<const Args&...> text,
                                           const Args&... args) {
  if (!holds) fail(Code::invalid_model, text, args...);
}

// Refuses a valid model that needs something omforge lacks.
template <class... Args>
[[gnu::always_inline]] inline void support(bool holds, fmt::format_string<const Args&...> text,
                                           const Args&... args) {
  if (!holds) fail(Code::unsupported_operator, text, args...);
}

// For what can only be omforge's own fault.
inline void ensure(bool holds, std::string_view what) {
  if (!holds) fail(Code::internal, "internal error: {}", what);
}

}  // namespace omforge
