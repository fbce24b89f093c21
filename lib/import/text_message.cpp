#include "import/text_message.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <climits>

#include "import/limits.h"
#include "support/error.h"
#include "support/number.h"

namespace omforge {
namespace {

namespace io = google::protobuf::io;
using io::Tokenizer;

[[noreturn]] void refuse(int line, std::string_view what) {
  throw Error(Code::unloadable_model, fmt::format("line {}: {}", line, what), "correct that line");
}

class Parser : io::ErrorCollector {
 public:
  explicit Parser(std::string_view text)
      : stream_(text.data(), static_cast<int>(text.size())), tokens_(&stream_, this) {
    tokens_.set_comment_style(Tokenizer::SH_COMMENT_STYLE);
    tokens_.set_allow_f_after_float(true);
    tokens_.set_require_space_after_number(false);
  }

  void file(const std::function<void(TextField&)>& give) {
    TextField message;
    for (tokens_.Next(); !is(Tokenizer::TYPE_END); message.fields.clear()) {
      field(message, 0);
      for (TextField& item : message.fields) give(item);
    }
  }

 private:
  void AddError(int line, int /*column*/, const std::string& what) override {
    refuse(line + 1, what.substr(0, what.find_last_not_of('.') + 1));
  }

  int line() { return tokens_.current().line + 1; }
  bool is(Tokenizer::TokenType type) { return tokens_.current().type == type; }

  bool take(char symbol) {
    const bool found = is(Tokenizer::TYPE_SYMBOL) && tokens_.current().text[0] == symbol;
    if (found) tokens_.Next();
    return found;
  }

  [[noreturn]] void expected(std::string_view what) {
    if (is(Tokenizer::TYPE_END)) refuse(line(), fmt::format("the file ends before {}", what));
    refuse(line(), fmt::format("{} stands where {} should", tokens_.current().text, what));
  }

  void field(TextField& message, int depth) {
    if (!is(Tokenizer::TYPE_IDENTIFIER)) expected(depth == 0 ? "a field's name" : "a field's name or }");
    const std::string name = tokens_.current().text;
    tokens_.Next();
    take(':');
    const bool is_list = take('[');
    if (!is_list || !take(']')) {
      do {
        value(message.fields.emplace_back(TextField{.name = name, .line = line()}), depth);
      } while (is_list && take(','));
      if (is_list && !take(']')) expected("]");
    }
    if (!take(',')) take(';');
  }

  void value(TextField& into, int depth) {
    if (const char end = take('{') ? '}' : take('<') ? '>' : '\0') {
      if (depth == most_nesting) refuse(line(), "its messages are nested too deeply");
      while (!take(end)) field(into, depth + 1);
    } else if (is(Tokenizer::TYPE_STRING)) {
      for (; is(Tokenizer::TYPE_STRING); tokens_.Next())
        Tokenizer::ParseStringAppend(tokens_.current().text, &into.value);
    } else {
      if (take('-')) into.value += '-';
      if (is(Tokenizer::TYPE_SYMBOL) || is(Tokenizer::TYPE_END)) expected("the value of " + into.name);
      into.value += tokens_.current().text;
      tokens_.Next();
    }
  }

  io::ArrayInputStream stream_;
  Tokenizer tokens_;
};

[[noreturn]] void refuse_value(const TextField& field, std::string_view kind) {
  refuse(field.line, fmt::format("{} must be {}, not \"{}\"", field.name, kind, field.value));
}

}  // namespace

void TextField::parse_each(std::string_view text, const std::function<void(TextField&)>& take) {
  if (text.size() > INT_MAX) fail(Code::unloadable_model, "it is too large for a text file");
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  Parser(text).file(take);
}

TextField TextField::parse(std::string_view text) {
  TextField message{.line = 1};
  parse_each(text, [&](TextField& field) { message.fields.push_back(std::move(field)); });
  return message;
}

const TextField& TextField::operator[](std::string_view field) const {
  static const TextField absent;
  const auto found = std::ranges::find(fields.rbegin(), fields.rend(), field, &TextField::name);
  return found == fields.rend() ? absent : *found;
}

template <>
int64_t TextField::as() const {
  const bool negative = value.starts_with('-');
  const std::string digits = value.substr(negative ? 1 : 0);
  uint64_t size = 0;
  const bool plain =
      !digits.empty() && digits.find_first_not_of("0123456789abcdefABCDEFxX") == std::string::npos;
  if (!plain || !Tokenizer::ParseInteger(digits, UINT64_MAX, &size)) refuse_value(*this, "a whole number");
  return static_cast<int64_t>(negative ? 0 - size : size);
}

template <>
double TextField::as() const {
  std::optional<double> number = number_in<double>(value);
  if (!number && (value.ends_with('f') || value.ends_with('F')))
    number = number_in<double>(std::string_view(value).substr(0, value.size() - 1));
  if (!number) refuse_value(*this, "a number");
  return *number;
}

template <>
bool TextField::as() const {
  if (value == "true" || value == "True" || value == "t" || value == "1") return true;
  if (value == "false" || value == "False" || value == "f" || value == "0") return false;
  refuse_value(*this, "true or false");
}

}  // namespace omforge
