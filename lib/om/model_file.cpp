#include "om/model_file.h"

#include <algorithm>
#include <limits>

#include "om/notes.h"
#include "om/shared_parser.h"
#include "support/error.h"

namespace omforge::om {
namespace {

// Newer compilers replace the names and string values of attributes with indices into lists in the model.
class Dictionary {
 public:
  explicit Dictionary(const Attrs& model)
      : names_(attr(model, "attr_name_enum").list()),
        values_(attr(model, "attr_value_enum").list()),
        has_string_value_(attr(model, "attrs_use_string_value").list()) {}

  void expand(Attrs& attrs) {
    for (pb::AttrEntry& entry : attrs) {
      if (!entry.key().starts_with('\0')) {  // it may be a shared one that has been expanded
        spend(static_cast<int64_t>(entry.ByteSizeLong()));
        continue;
      }
      const int name = name_index(entry.key());
      entry.set_key(look_up(names_, name));
      if (has_string_value_.b(name)) expand_value(*entry.mutable_value());
    }
  }

 private:
  // After the NUL come digits in base 127, lowest first, each stored plus one.
  int name_index(std::string_view key) const {
    const int64_t limit = has_string_value_.b_size();
    int64_t index = 0;
    for (size_t i = key.size() - 1; i > 0 && index >= 0 && index < limit; --i) {
      index = index * 127 + static_cast<unsigned char>(key[i]) - 1;
    }
    if (index < 0 || index >= limit) refuse(index);
    return static_cast<int>(index);
  }

  void expand_value(pb::AttrDef& value) {
    if (value.has_i()) {
      value.set_s(look_up(values_, value.i()));
    } else if (value.has_list()) {
      pb::AttrList& list = *value.mutable_list();
      for (const int64_t index : list.i()) list.add_s(look_up(values_, index));
      list.clear_i();
      list.set_val_type(pb::AttrList::VT_LIST_STRING);
    }
  }

  const std::string& look_up(const pb::AttrList& list, int64_t index) {
    if (index < 0 || index >= list.s_size()) refuse(index);
    const std::string& text = list.s(static_cast<int>(index));
    spend(std::ssize(text));
    return text;
  }

  void spend(int64_t bytes) {
    room_ -= bytes;
    if (room_ < 0)
      fail(Code::unloadable_model, "the compressed attributes expand to more than a graph can hold");
  }

  [[noreturn]] static void refuse(int64_t index) {
    fail(Code::unloadable_model, "a compressed attribute refers to entry {}, which the dictionary lacks",
         index);
  }

  const pb::AttrList& names_;
  const pb::AttrList& values_;
  const pb::AttrList& has_string_value_;
  int64_t room_ = std::numeric_limits<int>::max();  // or a small file could ask for any amount of memory
};

void expand_attributes(pb::ModelDef& model) {
  Dictionary dictionary(model.attr());
  for (pb::GraphDef& graph : *model.mutable_graph()) {
    for (pb::OpDef& op : *graph.mutable_op()) {
      dictionary.expand(*op.mutable_attr());
      for (pb::TensorDescriptor& input : *op.mutable_input_desc()) dictionary.expand(*input.mutable_attr());
      for (pb::TensorDescriptor& output : *op.mutable_output_desc())
        dictionary.expand(*output.mutable_attr());
    }
  }
}

// Every question about a graph is a walk over all its ops, so they should lie together.
std::unique_ptr<google::protobuf::Arena> new_arena() {
  google::protobuf::ArenaOptions options;
  options.max_block_size = 256 << 10;
  return std::make_unique<google::protobuf::Arena>(options);
}

bool parse_into(std::string_view bytes, pb::ModelDef& model) { return parse_sharing(bytes, model); }
bool parse_into(std::string_view bytes, pb::ModelTaskDef& tasks) {
  return tasks.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

template <class Message>
Message* parse(google::protobuf::Arena& arena, std::string_view bytes, std::string_view what) {
  auto* message = google::protobuf::Arena::CreateMessage<Message>(&arena);
  const bool fits = bytes.size() <= std::numeric_limits<int>::max();
  if (!fits || !parse_into(bytes, *message)) {
    fail(Code::unloadable_model, "{} is damaged and cannot be parsed", what);
  }
  return message;
}

auto find_attr(const Attrs& attrs, std::string_view key) {
  return std::find_if(attrs.begin(), attrs.end(),
                      [&](const pb::AttrEntry& entry) { return entry.key() == key; });
}

}  // namespace

bool ModelFile::varies() const {
  return container_.header().dynamic && (index_ == 0 || attr(def_->graph(0).attr(), notes::varies).b());
}

ModelFile::ModelFile(Container container, size_t index, Abridge abridge)
    : container_(std::move(container)),
      index_(index),
      arena_(new_arena()),
      tasks_(parse<pb::ModelTaskDef>(*arena_, partition(Partition::tasks), "the task list")) {
  const std::string_view whole = partition(Partition::model_def);
  const std::optional<std::string> shorter = abridge != nullptr ? abridge(whole) : std::nullopt;
  def_ = parse<pb::ModelDef>(*arena_, shorter ? *shorter : whole, "the graph");
  if (def_->graph().empty()) fail(Code::unloadable_model, "the model has no graph");
  if (has_attr(def_->attr(), "om_compress_version")) expand_attributes(*def_);
}

ModelFile ModelFile::open(const std::filesystem::path& path, Abridge abridge) {
  Container container = Container::open(path);
  try {
    return {std::move(container), 0, abridge};
  } catch (Error& error) {
    error.locate(path.string());
    throw;
  }
}

const pb::AttrDef& attr(const Attrs& attrs, std::string_view key) {
  const auto entry = find_attr(attrs, key);
  return entry == attrs.end() ? pb::AttrDef::default_instance() : entry->value();
}

bool has_attr(const Attrs& attrs, std::string_view key) { return find_attr(attrs, key) != attrs.end(); }

}  // namespace omforge::om
