// Protobuf's text format, read without a schema, so that a field which nobody asks for does no harm.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace omforge {

// A message with its fields, or a field with its value. The items of a list are repeated fields.
struct TextField {
  std::string name;
  std::string value;  // a number with its sign, a word, or the bytes that quoted text stands for
  std::vector<TextField> fields;
  int line = 0;

  // Throws Code::unloadable_model, with the line and the reason.
  static TextField parse(std::string_view text);
  // The same, but gives the outermost fields one by one, so that a large file need not be held.
  static void parse_each(std::string_view text, const std::function<void(TextField&)>& take);

  bool has(std::string_view field) const { return (*this)[field].line > 0; }
  // The last field of that name, or an empty one.
  const TextField& operator[](std::string_view field) const;

  // For int64_t, float, double, bool and std::string_view. A value of another kind is refused.
  template <class T>
  T as() const;

  template <class T>
  T get(std::string_view field, T otherwise) const {
    const TextField& found = (*this)[field];
    return found.line > 0 ? found.as<T>() : otherwise;
  }

  template <class T>
  std::vector<T> list(std::string_view field) const {
    std::vector<T> values;
    for (const TextField& item : fields) {
      if (item.name == field) values.push_back(item.as<T>());
    }
    return values;
  }
};

template <>
int64_t TextField::as() const;
template <>
double TextField::as() const;
template <>
bool TextField::as() const;
template <>
inline float TextField::as() const {
  return static_cast<float>(as<double>());
}
template <>
inline std::string_view TextField::as() const {
  return value;
}

}  // namespace omforge
