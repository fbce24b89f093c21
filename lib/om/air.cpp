#include "om/air.h"

#include <protozero/pbf_reader.hpp>
#include <set>

#include "om/encode.h"
#include "om/model_name.h"
#include "om/stream.h"
#include "ops/op.h"
#include "support/folders.h"
#include "support/hash.h"
#include "support/mapped_file.h"
#include "support/number.h"
#include "support/output_file.h"

namespace omforge::om {
namespace {

namespace fs = std::filesystem;

// Protobuf stops at 2 GiB, and well before that the copies of inline weights cost more than files do.
constexpr int64_t most_inline_bytes = int64_t{256} << 20;
constexpr int64_t smallest_weight_file = 4096;

int64_t weight_bytes(const Graph& graph) {
  int64_t total = 0;
  for_each_node(graph, [&](const Node& node) { total += node.weight ? node.weight->byte_size() : 0; });
  return total;
}

// Files are named by their contents, so an earlier AIR file keeps its weights until it is itself replaced.
class AirWeights {
 public:
  explicit AirWeights(const fs::path& air) : base_(air.parent_path()), folder_("air_weight" / air.stem()) {}

  std::string store(const Weight& weight) {
    if (weight.byte_size() < smallest_weight_file) return "";
    const auto data = weight.bytes();
    const std::string_view bytes(reinterpret_cast<const char*>(data.get()), weight.byte_size());
    const fs::path name = prefix + Hash().add(bytes).hex();
    if (names_.insert(name).second) write_file(base_ / folder_ / name, bytes);
    return folder_ / name;
  }

  void remove_earlier() const {
    for (const fs::path& name : files_under(base_ / folder_)) {
      std::error_code ignored;
      if (name.native().starts_with(prefix) && !names_.contains(name))
        fs::remove(base_ / folder_ / name, ignored);
    }
  }

 private:
  static constexpr const char* prefix = "omforge_";

  fs::path base_;
  fs::path folder_;
  std::set<fs::path> names_;
};

// An encoded message, but for its weights, which stay recipes until they are written.
class Skeleton {
 public:
  // In `model`, each constant's bytes are its number among `weights`.
  Skeleton(std::string_view model, std::span<const Weight> weights) : Skeleton(model, weights, way_to_data) {}

  int64_t size() const { return std::ssize(text_) + weight_bytes_; }

  // They point into this object.
  std::vector<Piece> pieces() const {
    std::vector<Piece> all;
    int64_t offset = 0;
    const auto add = [&](const Weight& weight) {
      all.push_back({offset, weight});
      offset += weight.byte_size();
    };
    const std::string_view text = text_;
    size_t done = 0;
    for (const auto& [place, weight] : gaps_) {
      add(Piece::of(0, text.substr(done, place - done)).weight);
      add(*weight);
      done = place;
    }
    add(Piece::of(0, text.substr(done)).weight);
    return all;
  }

 private:
  static constexpr uint32_t way_to_data[] = {
      pb::ModelDef::kGraphFieldNumber,  pb::GraphDef::kOpFieldNumber, pb::OpDef::kAttrFieldNumber,
      pb::AttrEntry::kValueFieldNumber, pb::AttrDef::kTFieldNumber,   pb::TensorDef::kDataFieldNumber};

  Skeleton(std::string_view message, std::span<const Weight> weights, std::span<const uint32_t> way) {
    if (way.empty()) {
      gaps_.emplace_back(0, &weights[number_in<size_t>(message).value()]);
      weight_bytes_ = gaps_.back().second->byte_size();
      return;
    }
    const char* done = message.data();
    for (protozero::pbf_reader in(message.data(), message.size()); in.next(way.front());) {
      const char* const length = in.data().data();
      const protozero::data_view field = in.get_view();
      const Skeleton inner({field.data(), field.size()}, weights, way.subspan(1));
      if (inner.gaps_.empty()) continue;
      text_.append(done, length);
      protozero::write_varint(std::back_inserter(text_), inner.size());
      for (const auto& [place, weight] : inner.gaps_) gaps_.emplace_back(text_.size() + place, weight);
      text_ += inner.text_;
      weight_bytes_ += inner.weight_bytes_;
      done = field.data() + field.size();
    }
    // A part without weights is copied by the message around it.
    if (!gaps_.empty() || way.size() == std::size(way_to_data)) text_.append(done, message.end());
  }

  std::string text_;
  std::vector<std::pair<size_t, const Weight*>> gaps_;  // with their places in the text
  int64_t weight_bytes_ = 0;
};

}  // namespace

void restore_output_names(Graph& graph) {
  std::set<const Node*> named;
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    Node& producer = *graph.outputs()[i]->producer;
    if (!producer.is("Data") && named.insert(&producer).second) producer.name = graph.output_names[i].node;
  }
}

std::string air_obstacle(const Graph& graph) {
  std::string obstacle;
  for_each_node(graph, [&](const Node& node) {
    const bool own_gates =
        node.has_attr("gate_functions") && !node.attr<std::string>("gate_functions").empty();
    const bool ours = own_gates || node.is("CommonRNN") || node.is("OmforgeUnreachable");
    if (ours && obstacle.empty()) obstacle = describe(node) + " has no form in AIR";
    if (!is_fixed(node) && obstacle.empty()) obstacle = describe(node) + " has shapes that vary";
  });
  return obstacle;
}

Written write_air(const fs::path& path, const Graph& graph, Format input_format) {
  const std::string obstacle = air_obstacle(graph);
  if (!obstacle.empty())
    throw Error(Code::unsupported_operator, obstacle, "give the vendor's compiler the source");
  AirWeights files(path);
  GraphOptions options{.name = model_name_of(path), .input_format = input_format};
  if (weight_bytes(graph) > most_inline_bytes) {
    options.store_apart = [&](const Weight& weight) { return files.store(weight); };
  }
  std::vector<Weight> weights;
  options.stand_in = [&](const Weight& weight) {
    weights.push_back(weight);
    return std::to_string(weights.size() - 1);
  };
  const GraphDef encoded = encode_graph(graph, options);
  const Skeleton model(model_def(options.name, encoded.graphs), weights);
  std::vector<Piece> pieces = model.pieces();
  OutputFile file(path, model.size());
  stream(file, model.size(), pieces);
  MappedFile::require_unchanged();
  file.commit();
  files.remove_earlier();
  return {encoded.interface, model.size()};
}

}  // namespace omforge::om
