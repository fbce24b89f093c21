// A protobuf message as the JSON that atc makes of it, which is not protobuf's own mapping.
#pragma once

#include <google/protobuf/message.h>

#include <nlohmann/json.hpp>
#include <span>
#include <string_view>
#include "support/process.h"

namespace omforge::om {

using Json = nlohmann::json;

struct JsonRules {
  std::span<const std::string_view> dropped;  // fields, by name, at any depth
  bool enum_names = true;
  // Given an item of one of the outermost message's lists, gives what to show in its place.
  std::function<const google::protobuf::Message&(const google::protobuf::Message&)> whole_item;
};

// Fields at their default are left out, and a message with nothing to show is null. Bytes are escaped as in
// C, unless they are in a list.
// The text is what json_text() would give. It comes in parts, since it is many times the message's size.
void message_json(const google::protobuf::Message& message, const JsonRules& rules, const TextSink& sink);

// A float that is not in a list is written as text.
std::string lone_float(double value);

// With sorted keys and an indent of two. Bytes that are not UTF-8 are replaced.
std::string json_text(const Json& json);

// Each throws Code::unloadable_model, with the reason alone. Fields that are not declared are skipped.
void parse_binary(std::string_view bytes, google::protobuf::Message& message);
void parse_text(std::string_view text, google::protobuf::Message& message);

}  // namespace omforge::om
