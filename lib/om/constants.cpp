#include "om/constants.h"

#include <fmt/core.h>

#include <cmath>
#include <map>
#include <unordered_map>

#include "core/cast.h"
#include "core/copy.h"
#include "om/queries.h"
#include "om/weight_files.h"
#include "support/error.h"

namespace omforge::om {
namespace {

std::string_view part_of(std::string_view bytes, size_t offset, size_t size) {
  return offset <= bytes.size() && size <= bytes.size() - offset ? bytes.substr(offset, size)
                                                                 : std::string_view();
}

Constant constant_of(const pb::OpDef& op, std::string_view weights) {
  const pb::TensorDef& tensor = attr(op.attr(), "value").t();
  const pb::TensorDescriptor& value = tensor.desc();
  return {&op, nullptr, 0, &value,
          tensor.data().empty() ? part_of(weights, value.data_offset(), value.weight_size()) : tensor.data()};
}

// The files beside a model. One that is missing or short is an error, or its weights would pass for equal.
class External {
 public:
  explicit External(const ModelFile& model) : model_(model.container().path()) {}

  Constant constant_of(const pb::OpDef& op) {
    const std::filesystem::path path = WeightFiles::path_of(model_, attr(op.attr(), "location").s());
    const auto [file, is_new] = files_.try_emplace(path);
    if (is_new) file->second = MappedFile::open(path);
    const int64_t length = attr(op.attr(), "length").i();
    const std::string_view bytes = part_of(file->second->bytes(), attr(op.attr(), "offset").i(), length);
    if (std::ssize(bytes) != length) {
      throw Error(Code::unreadable_file,
                  fmt::format("\"{}\" is too short for the weight \"{}\"", path.string(), op.name()),
                  "copy the model's folder weight/ again, whole");
    }
    return {&op, nullptr, 0, &op.output_desc(0), bytes};
  }

 private:
  std::filesystem::path model_;
  std::map<std::filesystem::path, std::shared_ptr<const MappedFile>> files_;
};

std::vector<Constant> gather_constants(const ModelFile& file, External* external) {
  const std::string_view weights = file.partition(Partition::weights);
  std::vector<Constant> read;
  std::vector<Constant> unread;
  for (const pb::GraphDef& graph : file.def().graph()) {
    std::unordered_map<std::string, Constant> by_output;
    for (const pb::OpDef& op : graph.op()) {
      if (op.type() == "Const" || op.type() == "Constant")
        by_output.emplace(op.name() + ":0", constant_of(op, weights));
      else if (external != nullptr && is_file_constant(op.type()) && !op.output_desc().empty())
        by_output.emplace(op.name() + ":0", external->constant_of(op));
    }
    for (const pb::OpDef& op : graph.op()) {
      for (int slot = 0; slot < op.input_size(); ++slot) {
        const auto found = by_output.find(op.input(slot));
        if (found == by_output.end()) continue;
        found->second.reader = &op;
        found->second.slot = slot;
        read.push_back(found->second);
      }
    }
    for (const pb::OpDef& op : graph.op()) {
      const auto found = by_output.find(op.name() + ":0");
      if (found != by_output.end() && found->second.reader == nullptr) unread.push_back(found->second);
    }
  }
  read.insert(read.end(), unread.begin(), unread.end());
  return read;
}

bool same_form(const Constant& a, const Constant& b) {
  return a.value->dtype() == b.value->dtype() && a.value->layout() == b.value->layout() &&
         std::ranges::equal(a.value->shape().dim(), b.value->shape().dim()) &&
         a.bytes.size() == b.bytes.size();
}

ChangedConstant change_between(const Constant& a, const Constant& b) {
  const DType dtype = find_dtype(&DTypeInfo::wire, a.value->dtype()).value_or(DType::u8);
  const int64_t width = size_of(dtype);
  ChangedConstant change{a.op->name(), a.reader->name(), a.slot, std::ssize(a.bytes) / width};
  constexpr int64_t run = 1024;
  for (int64_t first = 0; first < change.elements; first += run) {
    const int64_t count = std::min(run, change.elements - first);
    const auto* const left = reinterpret_cast<const std::byte*>(a.bytes.data()) + first * width;
    const auto* const right = reinterpret_cast<const std::byte*>(b.bytes.data()) + first * width;
    if (std::memcmp(left, right, count * width) == 0) continue;
    float x[run], y[run];
    copy(x, {left, dtype}, {{count, {1}, {1}}});
    copy(y, {right, dtype}, {{count, {1}, {1}}});
    for (int64_t i = 0; i < count; ++i) {
      double size = std::abs(double{x[i]} - y[i]);
      if (!(size > 0) || (width > 2 && dtype != DType::f32)) {  // float32 may not tell
        if (std::memcmp(left + i * width, right + i * width, width) == 0) continue;
        size = std::abs(element<double>(left, dtype, i) - element<double>(right, dtype, i));
      }
      ++change.changed;
      change.largest_change = std::isnan(size) ? HUGE_VAL : std::max(change.largest_change, size);
    }
  }
  return change;
}

void add_changes(const ModelFile& a, const ModelFile& b, std::vector<ChangedConstant>& changes) {
  External beside_a(a), beside_b(b);
  // Names are unique only within a graph, so those that repeat are paired in order.
  std::multimap<std::pair<std::string_view, int>, Constant> others;
  for (const Constant& constant : gather_constants(b, &beside_b)) {
    if (constant.reader != nullptr) others.insert({{constant.reader->name(), constant.slot}, constant});
  }
  for (const Constant& constant : gather_constants(a, &beside_a)) {
    if (constant.reader == nullptr || constant.reader->type() == program_op_type) continue;
    const auto [other, end] = others.equal_range({constant.reader->name(), constant.slot});
    if (other == end) continue;
    if (same_form(constant, other->second) && constant.bytes != other->second.bytes)
      changes.push_back(change_between(constant, other->second));
    others.erase(other);
  }
}

}  // namespace

std::vector<Constant> constants_of(const ModelFile& file) { return gather_constants(file, nullptr); }

std::string ChangedConstant::str() const {
  return fmt::format("{} of the {} stored elements of \"{}\" differ, by up to {:.3g}", changed, elements,
                     name, largest_change);
}

std::vector<ChangedConstant> changed_constants(const ModelFile& a, const ModelFile& b) {
  std::vector<ChangedConstant> changes;
  add_changes(a, b, changes);
  for (size_t i = 1; i < std::min(a.container().models().size(), b.container().models().size()); ++i)
    add_changes(a.part(i), b.part(i), changes);
  return changes;
}

}  // namespace omforge::om
