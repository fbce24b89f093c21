#include "om/outline.h"

#include <protozero/pbf_reader.hpp>

#include "om/queries.h"

namespace omforge::om {
namespace {

std::optional<Attrs> attrs_alone(std::string_view model_def) {
  Attrs attrs;
  try {
    protozero::pbf_reader fields(model_def.data(), model_def.size());
    while (fields.next(pb::ModelDef::kAttrFieldNumber, protozero::pbf_wire_type::length_delimited)) {
      if (!attrs.Add()->ParseFromString(fields.get_string())) return std::nullopt;
    }
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
  return attrs;
}

}  // namespace

Outline read_outline(const std::filesystem::path& path) {
  const Container container = Container::open(path);
  const bool dynamic = container.header().dynamic;
  const std::string_view ports = container.partition(Partition::inout_info);
  std::optional<Attrs> attrs = attrs_alone(container.partition(Partition::model_def));
  if (attrs && !ports.empty()) return {std::move(*attrs), read_inout_info(ports), dynamic};
  const ModelFile file = ModelFile::open(path);  // which also words any damage
  return {file.def().attr(), interface_of(file.def()), dynamic};
}

}  // namespace omforge::om
