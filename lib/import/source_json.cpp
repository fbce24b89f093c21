#include "import/source_json.h"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>

#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "import/fields.h"
#include "import/tensorflow/wire.h"
#include "import/text_message.h"
#include "om/message_json.h"
#include "support/mapped_file.h"
#include "support/number.h"

namespace omforge {
namespace {

namespace protobuf = google::protobuf;
using om::Json;
using protobuf::Message;

// Generated classes would register themselves at the start of every run.
constexpr unsigned char schemas[] = {
#include "schemas.inc"
};

class GraphMessage {
 public:
  GraphMessage(Framework framework, Bytes bytes) {
    protobuf::FileDescriptorSet declared;
    ensure(declared.ParseFromArray(schemas, sizeof schemas), "the schemas are damaged");
    for (const protobuf::FileDescriptorProto& file : declared.file()) pool_.BuildFile(file);
    const bool is_onnx = framework == Framework::onnx;
    const auto* type =
        pool_.FindMessageTypeByName(is_onnx ? "omforge.onnx.Graph" : "omforge.tensorflow.Graph");
    graph_.reset(factory_.GetPrototype(type)->New());

    const std::optional<Bytes> graph = is_onnx ? find_field(bytes, 7) : bytes;
    if (!graph) fail(Code::no_graph, "it holds no ONNX graph");
    if (!is_onnx && tensorflow::is_text(bytes))
      om::parse_text(*graph, *graph_);
    else
      parse_outline(*graph);
    if (graph_->GetReflection()->FieldSize(*graph_, type->FindFieldByName("node")) == 0)
      fail(Code::unloadable_model, "it holds no operators");
  }

  void write_json(const TextSink& sink) {
    const auto whole_item = [&](const Message& item) -> const Message& {
      return left_out_.contains(&item) ? whole(item) : item;
    };
    om::message_json(*graph_, {.whole_item = whole_item}, sink);
  }

 private:
  // The nodes and tensors hold the weights. They are left empty, so that only one at a time is in the heap.
  void parse_outline(Bytes graph) {
    std::vector<std::pair<const protobuf::FieldDescriptor*, Bytes>> items;
    std::string rest;
    protozero::pbf_writer out(rest);
    for (Fields in(graph); in.next();) {
      const auto* field = graph_->GetDescriptor()->FindFieldByNumber(static_cast<int>(in.number()));
      if (field == nullptr) continue;
      if (field->is_repeated() && field->message_type() != nullptr)
        items.emplace_back(field, in.bytes());
      else if (in.delimited())
        out.add_bytes(in.number(), std::string(in.bytes()));
      else
        out.add_int64(in.number(), in.integer());
    }
    om::parse_binary(rest, *graph_);
    for (const auto& [field, bytes] : items) {
      const Message* const empty = graph_->GetReflection()->AddMessage(graph_.get(), field);
      left_out_[empty] = bytes;
      whole(*empty);  // damage is found before anything is written
    }
  }

  // Of an item that was left out. Good until the next call.
  const Message& whole(const Message& item) {
    latest_.reset(item.New());
    om::parse_binary(left_out_[&item], *latest_);
    return *latest_;
  }

  protobuf::DescriptorPool pool_;
  protobuf::DynamicMessageFactory factory_;
  std::unique_ptr<Message> graph_, latest_;
  std::unordered_map<const Message*, Bytes> left_out_;
};

// Caffe's forks each add fields, so its text is read without a schema. These lists say what the text cannot.
// A name stands alone, or after that of the message that it is in.
constexpr std::string_view caffe_lists =
    " .layer .layers .input .input_shape .input_dim bottom top param blobs dim include exclude loss_weight"
    " propagate_down blobs_lr weight_decay mean_value slice_point order max_size aspect_ratio variance biases"
    " convolution_param.pad convolution_param.kernel_size convolution_param.stride convolution_param.dilation"
    " input_param.shape dummy_data_param.shape crop_param.offset eltwise_param.coeff reverse_param.axis"
    " prior_box_param.min_size proposal_param.ratio proposal_param.scale ";
constexpr std::string_view caffe_floats =
    " lr_mult decay_mult value std mean min max scale shift power base alpha beta k eps threshold coeff"
    " negative_slope dropout_ratio moving_average_fraction spatial_scale feat_stride base_size min_size"
    " max_size aspect_ratio variance step step_h step_w prior_box_param.offset mean_value loss_weight"
    " blobs_lr weight_decay biases ratio ";
constexpr std::string_view caffe_texts = " name type bottom top .input ";

bool is_listed(std::string_view list, const TextField& parent, const TextField& field) {
  return list.find(fmt::format(" {} ", field.name)) != std::string_view::npos ||
         list.find(fmt::format(" {}.{} ", parent.name, field.name)) != std::string_view::npos;
}

Json caffe_value(const TextField& parent, const TextField& field, bool in_list) {
  const std::string& text = field.value;
  if (is_listed(caffe_texts, parent, field)) return text;
  if (text == "true" || text == "false") return text == "true";
  const std::optional<int64_t> whole = number_in<int64_t>(text);
  if (whole && !is_listed(caffe_floats, parent, field)) return *whole;
  const std::optional<float> real = number_in<float>(text);
  return !real ? Json(text) : in_list ? Json(*real) : Json(om::lone_float(*real));
}

Json caffe_message(const TextField& message) {
  std::map<std::string_view, int> counts;
  for (const TextField& field : message.fields) ++counts[field.name];
  Json object;
  for (const TextField& field : message.fields) {
    const bool in_list = counts[field.name] > 1 || is_listed(caffe_lists, message, field);
    Json value = field.value.empty() ? caffe_message(field) : caffe_value(message, field, in_list);
    if (in_list)
      object[field.name].push_back(std::move(value));
    else if (!value.is_null())
      object[field.name] = std::move(value);
  }
  return object;
}

}  // namespace

void source_json(Framework framework, const std::filesystem::path& path, const TextSink& sink) {
  const auto file = MappedFile::open(path);
  if (framework != Framework::caffe) {
    std::optional<GraphMessage> message;
    loading(path, file->bytes(), framework, [&](Bytes bytes) { message.emplace(framework, bytes); });
    return message->write_json(sink);
  }
  Json json;
  loading(path, file->bytes(), framework, [&](Bytes bytes) {
    json = caffe_message(TextField::parse(bytes));
    if (!json.contains("layer") && !json.contains("layers"))
      fail(Code::unloadable_model, "it holds no operators");
  });
  sink(om::json_text(json));
}

}  // namespace omforge
