#include "om/message_json.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/stubs/strutil.h>
#include <google/protobuf/text_format.h>

#include <array>
#include <cstring>

#include "support/error.h"

namespace omforge::om {
namespace {

namespace protobuf = google::protobuf;
using Field = protobuf::FieldDescriptor;
using protobuf::Message;
using protobuf::Reflection;

// A byte as C would escape it, and then JSON. All are copied whole, which needs no branch.
struct Escape {
  std::array<char, 7> text;
  uint8_t size;
};

const std::array<Escape, 256>& escapes() {
  static const auto table = [] {
    std::array<Escape, 256> all{};
    for (size_t byte = 0; byte < all.size(); ++byte) {
      const std::string quoted = json_text(protobuf::CEscape(std::string(1, static_cast<char>(byte))));
      all[byte].size = quoted.copy(all[byte].text.data(), quoted.size() - 2, 1);
    }
    return all;
  }();
  return table;
}

class JsonWriter {
 public:
  JsonWriter(const JsonRules& rules, const TextSink& sink) : rules_(rules), sink_(sink) {}

  void write(const Message& message) {
    put_message(message, fields_of(message));
    sink_(text_);
  }

 private:
  using Fields = std::vector<const Field*>;

  static Fields fields_of(const Message& message) {
    Fields fields;
    message.GetReflection()->ListFields(message, &fields);
    std::ranges::sort(fields, {}, [](const Field* field) -> std::string_view { return field->name(); });
    return fields;
  }

  void put_message(const Message& message, const Fields& fields) {
    const Reflection& reflection = *message.GetReflection();
    bool any = false;
    const auto put_key = [&](const Field* field) {
      start_item(!std::exchange(any, true), '{');
      text_.append("\"").append(field->name()).append("\": ");
    };
    for (const Field* field : fields) {
      if (std::ranges::count(rules_.dropped, field->name()) > 0) continue;
      if (field->is_repeated()) {
        put_key(field);
        for (int index = 0, count = reflection.FieldSize(message, field); index < count; ++index) {
          start_item(index == 0, '[');
          put_value(message, field, index);
        }
        close(']');
      } else if (field->cpp_type() != Field::CPPTYPE_MESSAGE) {
        put_key(field);
        put_value(message, field, 0);
      } else {
        const Message& inner = reflection.GetMessage(message, field);
        const Fields its_fields = fields_of(inner);
        if (its_fields.empty() && inner.ByteSizeLong() == 0) continue;
        put_key(field);
        put_message(inner, its_fields);
      }
    }
    if (any) return close('}');
    text_ += "null";
  }

  // A field's value, or one of a repeated field's.
  void put_value(const Message& message, const Field* field, int index) {
    const bool lone = !field->is_repeated();
    const Reflection* reflection = message.GetReflection();
    const auto get = [&](auto only, auto one_of_many, auto... more) -> decltype(auto) {
      return lone ? (reflection->*only)(message, field, more...)
                  : (reflection->*one_of_many)(message, field, index, more...);
    };
    switch (field->cpp_type()) {
      case Field::CPPTYPE_BOOL: return put(get(&Reflection::GetBool, &Reflection::GetRepeatedBool));
      case Field::CPPTYPE_INT32: return put(get(&Reflection::GetInt32, &Reflection::GetRepeatedInt32));
      case Field::CPPTYPE_INT64: return put(get(&Reflection::GetInt64, &Reflection::GetRepeatedInt64));
      case Field::CPPTYPE_UINT32: return put(get(&Reflection::GetUInt32, &Reflection::GetRepeatedUInt32));
      case Field::CPPTYPE_UINT64: return put(get(&Reflection::GetUInt64, &Reflection::GetRepeatedUInt64));
      case Field::CPPTYPE_DOUBLE:
        return put(json_text(get(&Reflection::GetDouble, &Reflection::GetRepeatedDouble)));
      case Field::CPPTYPE_FLOAT: {
        const float value = get(&Reflection::GetFloat, &Reflection::GetRepeatedFloat);
        return lone ? put_text(lone_float(value)) : put(json_text(value));
      }
      case Field::CPPTYPE_ENUM: {
        const int number = get(&Reflection::GetEnumValue, &Reflection::GetRepeatedEnumValue);
        const auto* known = field->enum_type()->FindValueByNumber(number);
        return rules_.enum_names && known != nullptr ? put_text(known->name()) : put(number);
      }
      case Field::CPPTYPE_STRING: {
        std::string scratch;
        const std::string& text =
            get(&Reflection::GetStringReference, &Reflection::GetRepeatedStringReference, &scratch);
        // ge.proto declares its names as bytes too, so a field's type does not tell.
        const bool is_binary = field->name() == "s" || field->name() == "raw_data";
        return lone && is_binary ? put_bytes(text) : put_text(text);
      }
      case Field::CPPTYPE_MESSAGE: {
        const Message& listed = reflection->GetRepeatedMessage(message, field, index);
        const Message& item = depth_ == 2 && rules_.whole_item ? rules_.whole_item(listed) : listed;
        return put_message(item, fields_of(item));
      }
    }
  }

  void put(const auto& value) { text_ += fmt::format("{}", value); }

  void put_text(const std::string& text) {
    const auto is_plain = [](unsigned char byte) { return escapes()[byte].size == 1; };
    if (!std::ranges::all_of(text, is_plain)) return put(json_text(text));
    text_.append("\"").append(text).append("\"");
  }

  void put_bytes(std::string_view bytes) {
    constexpr size_t step = 1024;
    const auto& table = escapes();
    text_ += '"';
    std::array<char, step * sizeof(Escape)> escaped;
    for (size_t done = 0; done < bytes.size(); done += step) {
      char* end = escaped.data();
      for (const unsigned char byte : bytes.substr(done, step)) {
        std::memcpy(end, &table[byte], sizeof(Escape));
        end += table[byte].size;
      }
      text_.append(escaped.data(), end - escaped.data());
      pass_on();
    }
    text_ += '"';
  }

  void start_item(bool first, char bracket) {
    text_ += first ? bracket : ',';
    depth_ += first ? 1 : 0;
    new_line();
  }

  void close(char bracket) {
    --depth_;
    new_line();
    text_ += bracket;
  }

  void new_line() {
    pass_on();
    text_.append("\n").append(2 * depth_, ' ');
  }

  void pass_on() {
    constexpr size_t part_size = 256 << 10;
    if (text_.size() < part_size) return;
    sink_(text_);
    text_.clear();
  }

  const JsonRules& rules_;
  const TextSink& sink_;
  std::string text_;
  size_t depth_ = 0;
};

int checked_size(std::string_view bytes) {
  if (bytes.size() > INT_MAX) fail(Code::unloadable_model, "it is over 2 GiB, too large for JSON");
  return static_cast<int>(bytes.size());
}

struct FirstFault : protobuf::io::ErrorCollector {
  void AddError(int line, int /*column*/, const std::string& message) override {
    if (text.empty()) text = fmt::format("line {}: {}", line + 1, message);
  }

  std::string text;
};

}  // namespace

void message_json(const Message& message, const JsonRules& rules, const TextSink& sink) {
  JsonWriter(rules, sink).write(message);
}

std::string lone_float(double value) { return fmt::format("{:g}", value); }

std::string json_text(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace); }

void parse_binary(std::string_view bytes, Message& message) {
  const protobuf::LogSilencer quiet;
  if (!message.ParseFromArray(bytes.data(), checked_size(bytes)))
    fail(Code::unloadable_model, "it is damaged or of another format");
}

void parse_text(std::string_view text, Message& message) {
  constexpr int deepest = 100;  // as in binary messages
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  FirstFault fault;
  protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&fault);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(deepest);
  protobuf::io::ArrayInputStream stream(text.data(), checked_size(text));
  if (!parser.Parse(&stream, &message)) throw Error(Code::unloadable_model, fault.text);
}

}  // namespace omforge::om
