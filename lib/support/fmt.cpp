// Debian ships fmt only as a shared library, and loading one costs more than converting a small model.
// This compiles its out-of-line part once, so that other sources need only <fmt/core.h>.
#include <fmt/format-inl.h>

template auto fmt::detail::thousands_sep_impl<char>(locale_ref) -> thousands_sep_result<char>;
template auto fmt::detail::decimal_point_impl<char>(locale_ref) -> char;
template void fmt::detail::vformat_to<char>(buffer<char>&, string_view, format_args, locale_ref);
template auto fmt::detail::dragonbox::to_decimal<float>(float) noexcept -> decimal_fp<float>;
template auto fmt::detail::dragonbox::to_decimal<double>(double) noexcept -> decimal_fp<double>;
