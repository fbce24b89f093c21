#include "om/weight_files.h"

#include <set>

#include "core/maths.h"
#include "om/message_json.h"
#include "om/stream.h"
#include "support/hash.h"
#include "support/mapped_file.h"
#include "support/parallel.h"

namespace omforge::om {
namespace {

namespace fs = std::filesystem;

// The runtime loads a file once, into the memory of the first constant that names it. So constants that the
// plan keeps apart need files apart, even where rounding has made them equal: `repeat` counts those.
std::string file_name(const std::string& hash, int repeat) {
  return repeat == 0 ? "weight_" + hash : fmt::format("weight_{}_{}", hash, repeat);
}

void read_through(WeightFiles::Place& place) {
  constexpr int64_t chunk_bytes = 256 << 10;
  const int64_t width = size_of(place.weight.dtype());
  const int64_t bytes = place.weight.byte_size();
  const auto chunk = allocate(std::min(bytes, chunk_bytes));
  Hash hash;
  for (int64_t done = 0; done < bytes; done += chunk_bytes) {
    const int64_t count = std::min(chunk_bytes, bytes - done);
    const float peak = place.weight.write({done / width, (done + count) / width}, chunk.get());
    place.peak = maths::larger(place.peak, peak);
    hash.add({reinterpret_cast<const char*>(chunk.get()), static_cast<size_t>(count)});
  }
  place.hash = hash.hex();
}

}  // namespace

WeightFiles::WeightFiles(const Graph& graph, const MemoryPlan& plan, const fs::path& model)
    : folder_(folder_of(model)) {
  std::vector<Place*> all;
  for (const Value* value : external_weights(graph, plan))
    all.push_back(&places_.emplace(plan.offset(*value), Place{*value->constant()}).first->second);
  if (all.empty()) return;
  parallel_for(std::ssize(all), [&](int64_t index, int) { read_through(*all[index]); });

  std::map<std::string, int> repeats;
  const bool combined = plan.one_external_block;
  for (auto& [offset, place] : places_) {
    place.file =
        combined ? model.stem().string() + "_weight_combined" : file_name(place.hash, repeats[place.hash]++);
    place.offset = combined ? offset - places_.begin()->first : 0;
  }
}

int64_t WeightFiles::file_size() const {
  const Place& last = places_.rbegin()->second;
  return last.offset + last.weight.byte_size();
}

std::vector<fs::path> WeightFiles::write() const {
  std::map<std::string, std::vector<Piece>> contents;
  for (const auto& [unused, place] : places_) contents[place.file].push_back({place.offset, place.weight});
  std::vector<fs::path> paths;
  for (auto& [name, pieces] : contents) {
    const int64_t size = pieces.back().offset + pieces.back().weight.byte_size();
    OutputFile file(paths.emplace_back(folder_ / name), size);
    stream(file, size, pieces);
    // A new combined file spoils the old model, so nothing that can fail may lie between it and the new one.
    if (paths.size() == contents.size()) write_index(paths.emplace_back(folder_ / index_name));
    file.commit();
  }
  return paths;
}

// Models share the folder, so the entries of the others stay. The runtime does not read this file.
void WeightFiles::write_index(const fs::path& path) const {
  std::map<std::string, std::string> files;
  std::map<std::string, int64_t> offsets;
  try {
    const Json earlier = Json::parse(MappedFile::open(path)->bytes());
    earlier.at("hash_to_weight_file").get_to(files);
    earlier.at("hash_to_weight_offset").get_to(offsets);
  } catch (const std::exception&) {  // there is none, or none worth keeping
    files.clear();
  }
  std::set<fs::path> replaced;
  for (const auto& [unused, place] : places_) replaced.insert(place.file);
  std::erase_if(files,
                [&](const auto& entry) { return replaced.contains(fs::path(entry.second).filename()); });
  std::erase_if(offsets, [&](const auto& entry) { return !files.contains(entry.first); });
  for (const auto& [unused, place] : places_) {
    files[place.hash] = folder_.filename() / place.file;
    offsets[place.hash] = place.offset;
  }
  write_file(path, json_text({{"hash_to_weight_file", files}, {"hash_to_weight_offset", offsets}}));
}

}  // namespace omforge::om
