#include "device/refit/output.h"

#include <protozero/pbf_reader.hpp>

#include "om/encode.h"
#include "om/inspect.h"
#include "om/stream.h"

namespace omforge::refitting {
namespace {

// Where the header states the length of the file, for each width of table.
constexpr size_t narrow_length_field = 76;
constexpr size_t wide_length_field = 184;

std::string command_record(std::string_view command) {
  std::string bytes;
  om::Writer message(bytes);
  om::AttrWriter(message, pb::ModelDef::kAttrFieldNumber).text(om::refit_command_attr, command);
  return bytes;
}

// The graph keeps its bytes, and the record goes after them, in the place of any from an earlier refit.
std::string_view without_command_record(std::string_view model) {
  protozero::pbf_reader fields(model.data(), model.size());
  std::string_view last;
  while (fields) {
    last = model.substr(model.size() - fields.length());
    fields.next();
    fields.skip();
  }
  pb::ModelDef tail;
  const bool is_record = last.find(om::refit_command_attr) != last.npos &&
                         tail.ParseFromArray(last.data(), static_cast<int>(last.size())) &&
                         tail.attr_size() == 1 && tail.attr(0).key() == om::refit_command_attr;
  return is_record ? model.substr(0, model.size() - last.size()) : model;
}

// The old header and table, for a graph that has grown. A table's entries are a type, an offset and a size.
template <class Word>
std::string head_with_growth(const om::Container& file, size_t length_field, Word growth) {
  const om::PartitionTable& table = file.models().front();
  std::string head(file.file()->bytes().substr(0, table.front().offset));
  const auto grow = [&](size_t field) {
    store(&head[field], static_cast<Word>(load<Word>(&head[field]) + growth));
  };
  grow(length_field);
  const auto model = std::ranges::find(table, om::Partition::model_def, &om::PartitionEntry::type);
  for (auto entry = model; entry != table.end(); ++entry) {
    const size_t start = head.size() - (table.end() - entry) * 3 * sizeof(Word);
    grow(start + (entry == model ? 2 : 1) * sizeof(Word));
  }
  return head;
}

}  // namespace

void write_refitted(const om::Container& old_file, std::vector<Replacement> replacements,
                    const std::filesystem::path& output, std::string_view command) {
  const std::string_view bytes = old_file.file()->bytes();
  const std::string_view model = old_file.partition(om::Partition::model_def);
  const std::string_view old_record = model.substr(without_command_record(model).size());
  const std::string record = command_record(command);
  const int64_t growth = std::ssize(record) - std::ssize(old_record);
  const std::string head = old_file.header().table_bits == 64
                               ? head_with_growth<uint64_t>(old_file, wide_length_field, growth)
                               : head_with_growth<uint32_t>(old_file, narrow_length_field, growth);

  const auto text = [](std::string_view value) { return om::Piece::of(0, value).weight; };
  replacements.push_back({bytes.substr(0, head.size()), text(head)});
  replacements.push_back({old_record, text(record)});
  std::ranges::sort(replacements, {}, [](const Replacement& each) {
    return std::pair(each.old_bytes.begin(), each.old_bytes.end());
  });

  // Old bytes and replacements take turns.
  std::vector<om::Piece> pieces;
  int64_t size = 0;
  const char* done = bytes.begin();
  for (const Replacement& each : replacements) {
    pieces.push_back(om::Piece::of(size, {done, each.old_bytes.begin()}));
    size += each.old_bytes.begin() - done;
    pieces.push_back({size, each.weight});
    size += each.weight.byte_size();
    done = each.old_bytes.end();
  }
  pieces.push_back(om::Piece::of(size, {done, bytes.end()}));
  size += bytes.end() - done;

  OutputFile file(output, size);
  om::stream(file, size, pieces);
  for (size_t i = 0; i < replacements.size(); ++i) replacements[i].check(pieces[2 * i + 1].peak);
  file.commit();
}

}  // namespace omforge::refitting
