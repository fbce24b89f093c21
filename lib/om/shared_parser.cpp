#include "om/shared_parser.h"

#include <tuple>
#include <vector>

#include "om/raw_fields.h"

namespace omforge::om {
namespace {

using Bytes = std::string_view;
using google::protobuf::RepeatedPtrField;

class Parser {
 public:
  // It reads the fields that lead to shared messages itself, and leaves the rest to the generated code.
  template <class Message>
  void parse(Bytes bytes, Message& message) {
    const size_t start = rest_.size();
    copy_fields(bytes, rest_, [&](uint32_t number, Bytes field) { return take(message, number, field); });
    sound_ &= message.MergeFromString(rest_.substr(start));
    rest_.resize(start);
  }

  void parse(Bytes bytes, pb::AttrEntry& entry) {
    sound_ &= entry.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  }

  bool sound() const { return sound_; }

 private:
  // The latest message for each hash. Forgetting one only costs a copy, and keeps the table in the cache.
  template <class Message>
  struct Recent {
    std::vector<std::pair<Bytes, Message*>> slots{2048};
  };

  bool take(pb::ModelDef& model, uint32_t number, Bytes bytes) {
    if (number != pb::ModelDef::kGraphFieldNumber) return false;
    parse(bytes, *model.add_graph());
    return true;
  }

  bool take(pb::GraphDef& graph, uint32_t number, Bytes bytes) {
    if (number != pb::GraphDef::kOpFieldNumber) return false;
    parse(bytes, *graph.add_op());
    return true;
  }

  bool take(pb::OpDef& op, uint32_t number, Bytes bytes) {
    switch (number) {
      case pb::OpDef::kAttrFieldNumber: return share(bytes, *op.mutable_attr());
      case pb::OpDef::kInputDescFieldNumber: return share(bytes, *op.mutable_input_desc());
      case pb::OpDef::kOutputDescFieldNumber: return share(bytes, *op.mutable_output_desc());
      default: return false;
    }
  }

  bool take(pb::TensorDescriptor& tensor, uint32_t number, Bytes bytes) {
    return number == pb::TensorDescriptor::kAttrFieldNumber && share(bytes, *tensor.mutable_attr());
  }

  // A list in an arena never frees its elements, so several lists may hold one.
  template <class Message>
  bool share(Bytes bytes, RepeatedPtrField<Message>& list) {
    auto& slots = std::get<Recent<Message>>(recent_).slots;
    auto& [known, message] = slots[std::hash<Bytes>{}(bytes) % slots.size()];
    if (message != nullptr && known == bytes) {
      list.UnsafeArenaAddAllocated(message);
    } else {
      known = bytes;
      parse(bytes, *(message = list.Add()));
    }
    return true;
  }

  std::tuple<Recent<pb::AttrEntry>, Recent<pb::TensorDescriptor>> recent_;
  std::string rest_;  // the other fields of the messages that are being read, the innermost last
  bool sound_ = true;
};

}  // namespace

bool parse_sharing(std::string_view bytes, pb::ModelDef& model) try {
  Parser parser;
  parser.parse(bytes, model);
  return parser.sound();
} catch (const protozero::exception&) {
  return false;
}

}  // namespace omforge::om
