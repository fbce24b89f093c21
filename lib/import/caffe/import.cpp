#include "import/caffe/import.h"

#include <set>

#include "import/caffe/layer.h"
#include "import/caffe/net.h"
#include "import/caffe/weights.h"
#include "import/forms.h"
#include "import/unknown.h"

namespace omforge {
namespace caffe {
namespace {

std::shared_ptr<Net> read_net(const ModelFiles& files) {
  const Net::TypeMap type_map = read_type_map(files.op_name_map);
  const auto file = MappedFile::open(files.model);
  std::shared_ptr<Net> net;
  loading(files.model, file->bytes(), Framework::caffe, [&](std::string_view text) {
    if (text.substr(0, 4096).find('\x12') != std::string_view::npos) {  // the mark of a layer's type
      throw Error(Code::unloadable_model, "it is not text",
                  "give the .prototxt as --model, and the .caffemodel as --weight");
    }
    net = std::make_shared<Net>(text, type_map);
  });
  net->choose_outputs(files.outputs);

  UnknownOperators unknown;
  for (const NetLayer& layer : net->layers) {
    if (layer.needed && layer.role != NetLayer::feeds && find_importer(layer.type) == nullptr)
      unknown.add(layer.type, layer.name);
  }
  unknown.refuse(
      "end the model before them with --out_nodes, or rename them with --op_name_map; docs/operators.md "
      "lists the layers");
  return net;
}

class NetImporter {
 public:
  NetImporter(const Net& net, const WeightFile& weights)
      : net_(net), weights_(weights), tops_(net.layers.size()) {}

  Imported run(std::span<const InputShape> shapes) && {
    add_inputs(shapes);
    for (size_t index = 0; index < net_.layers.size(); ++index) {
      const NetLayer& layer = net_.layers[index];
      if (layer.role == NetLayer::feeds) continue;
      try {
        note_departures(layer);
        if (layer.needed) tops_[index] = import_layer(layer);
      } catch (Error& error) {
        error.locate(fmt::format("layer \"{}\" ({})", layer.name, layer.type));
        throw;
      }
    }
    Values outputs;
    for (const auto& [index, slot] : net_.outputs) {
      const NetLayer& layer = net_.layers[index];
      require(tops_[index][slot] != nullptr, "the output \"{}\" is a label", layer.tops[slot]);
      outputs.push_back(tops_[index][slot]);
      model_.graph.output_names.push_back({layer.name, static_cast<int64_t>(slot), layer.tops[slot]});
    }
    add_node(model_.graph, "NetOutput", "Node_Output", outputs, {});
    return std::move(model_);
  }

 private:
  std::set<Top> needed_inputs() const {
    std::set<Top> tops;
    for (const NetLayer& layer : net_.layers) {
      for (const Top& bottom : layer.bottoms) {
        if (layer.needed && net_.layers[bottom.layer].role == NetLayer::feeds) tops.insert(bottom);
      }
    }
    return tops;
  }

  // As with atc, an input bears its layer's name. It takes its top's if the user calls it so.
  void add_inputs(std::span<const InputShape> shapes) {
    std::vector<DeclaredInput> declared;
    std::vector<Top> tops;
    const std::set<Top> needed = needed_inputs();
    std::set<std::string_view> given, taken;
    for (const InputShape& shape : shapes) given.insert(shape.name);
    for (size_t index = 0; index < net_.layers.size(); ++index) {
      const NetLayer& layer = net_.layers[index];
      if (layer.role != NetLayer::feeds) continue;
      tops_[index].resize(layer.tops.size());
      for (size_t slot = 0; slot < layer.tops.size(); ++slot) {
        // A layer that reads a data set also gives labels, which a prediction does not need.
        if (layer.type != "Input" && !needed.contains({index, slot})) continue;
        const std::string& top = layer.tops[slot];
        const bool by_top = layer.tops.size() > 1 || given.contains(top);
        const std::string& name = by_top ? top : layer.name;
        require(taken.insert(name).second, "two inputs are named \"{}\"", name);
        if (name != layer.name || (layer.type != "Input" && layer.type != "DummyData"))
          model_.departures.push_back({fmt::format("has no input \"{}\"", name)});
        // A deploy file's sizes are only examples, so a range need not hold them.
        std::optional<Dims> dims = layer.shapes[slot];
        const auto shape = std::ranges::find(shapes, name, &InputShape::name);
        if (dims && shape != shapes.end() && shape->is_range) dims->assign(dims->size(), Dim::symbol("?"));
        declared.push_back({name, std::move(dims)});
        tops.push_back({index, slot});
      }
    }
    const auto sizes =
        resolve_inputs(declared, shapes, [&](std::string_view name) { return net_.mentions(name); });
    for (size_t i = 0; i < tops.size(); ++i) {
      tops_[tops[i].layer][tops[i].slot] =
          add_input(model_.graph, declared[i].name, {DType::f32, sizes[i]}, static_cast<int64_t>(i));
    }
  }

  // atc parses the whole file, whatever the outputs are.
  void note_departures(const NetLayer& layer) {
    const Importer* importer = find_importer(layer.type);
    if (layer.message->name == "layers") {
      model_.departures.push_back({"refuses the old form of layers"});
    } else if (importer == nullptr || !importer->atc_reads) {
      model_.departures.push_back({fmt::format("has no {} layer", layer.type)});
    }
  }

  // Those of the weight file, else of the .prototxt, else of an earlier layer whose `param` has the same
  // name.
  std::vector<Weight> blobs_of(const NetLayer& layer) {
    std::vector<Weight> blobs = weights_.blobs(layer.name, repeats_[layer.name]);
    const bool in_file = !blobs.empty();
    if (in_file) ++repeats_[layer.name];
    std::vector<std::string_view> names;
    for (const TextField& field : layer.message->fields) {
      if (field.name == "blobs" && !in_file) blobs.push_back(text_blob(field));
      if (field.name == "param") names.emplace_back(field.fields.empty() ? field.value : field["name"].value);
    }
    for (size_t i = 0; i < names.size() && i <= blobs.size(); ++i) {
      if (i < blobs.size() && !names[i].empty()) shared_.try_emplace(names[i], blobs[i]);
      if (i < blobs.size() || !shared_.contains(names[i])) continue;
      blobs.push_back(shared_.at(names[i]));
      model_.departures.push_back({"refuses a layer that the weight file lacks"});
    }
    return blobs;
  }

  Values import_layer(const NetLayer& source) {
    Layer::Parts parts{
        .importer = *find_importer(source.type), .message = *source.message, .tops = source.tops.size()};
    for (const auto& [index, slot] : source.bottoms) {
      const std::vector<Top>& before = net_.layers[index].bottoms;
      parts.bottoms.push_back(
          {tops_[index][slot], before.empty() ? nullptr : tops_[before[0].layer][before[0].slot]});
    }
    parts.blobs = blobs_of(source);
    const auto import = parts.importer.import;
    Layer layer(model_, source.name, std::move(parts));
    Values tops = import(layer);
    support(tops.size() >= source.tops.size(), "it has {} tops, and at most {} are supported",
            source.tops.size(), tops.size());
    return tops;
  }

  const Net& net_;
  const WeightFile& weights_;
  Imported model_;
  std::vector<Values> tops_;  // by layer
  std::unordered_map<std::string_view, size_t> repeats_;
  std::unordered_map<std::string_view, Weight> shared_;
};

}  // namespace
}  // namespace caffe

Source open_caffe(const ModelFiles& files) {
  const std::shared_ptr<const caffe::Net> net = caffe::read_net(files);
  const auto weights = std::make_shared<const caffe::WeightFile>(files.weights);
  return [net, weights, files](std::span<const InputShape> shapes) {
    Imported model = caffe::NetImporter(*net, *weights).run(shapes);
    model.files = {files.model, files.weights};
    return model;
  };
}

}  // namespace omforge
