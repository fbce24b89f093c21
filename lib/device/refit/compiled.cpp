#include "device/refit/compiled.h"

#include <charconv>
#include <unordered_map>

#include "device/refit/refusal.h"
#include "om/maker.h"
#include "om/queries.h"
#include "support/text.h"

namespace omforge::refitting {
namespace {

using om::attr;

bool mentions(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return text.find(word) != text.npos; });
}

// In its type, its kernel's name, or the passes that made it.
bool shows(const CompiledOp& op, std::initializer_list<std::string_view> words) {
  const auto says_so = [&](std::string_view text) { return mentions(text, words); };
  return says_so(op.def->type()) || says_so(op.kernel()) ||
         std::ranges::any_of(attr(op.def->attr(), "pass_name").list().s(), says_so);
}

// The order of axes from which a blocked layout starts.
Format plain_format(Format format, Format origin) {
  if (format == Format::fractal_nz || format == Format::fractal_zz) return Format::nd;
  return format == Format::nc1hwc0 && origin == Format::nd ? Format::nchw : origin;
}

// The dims from which a blocked layout starts. The compiler gives the axes of length 1 that a tensor lacks.
Ints padded_dims(const Place& place, Format format) {
  const auto& stored = place.tensor->shape().dim();
  Ints dims = place.dims;
  if (format == Format::nc1hwc0 && dims.size() < 4 && stored.size() == 5) {
    const int64_t channels =
        place.size() / std::max<int64_t>(element_count(Ints{stored[0], stored[2], stored[3]}), 1);
    if (place.origin == Format::nhwc) return {stored[0], stored[2], stored[3], channels};
    return {stored[0], channels, stored[2], stored[3]};
  }
  if (format == Format::fractal_z && place.origin == Format::nchw && dims.size() < 4) dims.resize(4, 1);
  return dims;
}

void refuse_other_files(const om::ModelFile& file) {
  const pb::ModelDef& model = file.def();
  const std::string place = "the old file";
  if (om::made_by_omforge(model.attr())) {
    refuse(place, "omforge made it, so it has no kernels of the vendor's to keep",
           "convert the new model without --refit, which is just as quick");
  }
  if (om::made_by_omg(model)) refuse(place, "omg made it, and did not record the shapes of its weights");
  if (model.graph_size() > 1 || file.container().header().dynamic)
    refuse(place,
           "it has gears, shape ranges or control flow, and only a single static graph can be refitted");
}

void refuse_other_storage(const CompiledOp& op) {
  const pb::TensorDef& value = attr(op.def->attr(), "value").t();
  const auto is_compressed = [](const pb::TensorDescriptor& tensor) { return tensor.cmps_size() != 0; };
  if (mentions(op.def->type(), {"Compress"}) || is_compressed(value.desc()) ||
      std::ranges::any_of(op.def->input_desc(), is_compressed) ||
      std::ranges::any_of(op.def->output_desc(), is_compressed)) {
    refuse(op.describe(), "its weights are compressed, and others would not take the same room");
  }
  if (op.def->type() == "FileConstant") refuse(op.describe(), "its weights are in a file of their own");
  const auto dtype = find_dtype(&DTypeInfo::wire, value.desc().dtype());
  if (!value.data().empty() && dtype && is_float(*dtype))
    refuse(op.describe(), "its values are inside the graph, where they may have been compiled in");
}

Place place_of(const CompiledOp& op, int slot, const pb::OpDef& constant, std::string_view weights) {
  const pb::TensorDescriptor& value = attr(constant.attr(), "value").t().desc();
  const int64_t offset = value.data_offset();
  const int64_t size = value.weight_size();
  const bool inside = offset >= 0 && size >= 0 && offset <= std::ssize(weights) - size;
  // The runtime goes by the reader's descriptor.
  const bool agreed = slot < op.def->input_desc_size() &&
                      (slot >= op.def->is_input_const_size() || !op.def->is_input_const(slot) ||
                       op.def->input_desc(slot).data_offset() == offset);
  if (!inside || !agreed || constant.output_desc().empty()) {
    refuse(op.describe(),
           fmt::format("the file is damaged: the constant \"{}\" has no proper place among the "
                       "weights",
                       constant.name()));
  }
  const pb::TensorDescriptor& tensor = constant.output_desc(0);
  return {.slot = slot,
          .bytes = weights.substr(offset, size),
          .tensor = &tensor,
          .dtype = find_dtype(&DTypeInfo::wire, tensor.dtype()),
          .dims = origin_dims(tensor),
          .origin = find_format(attr(tensor.attr(), "origin_format").s()).value_or(Format::nd)};
}

}  // namespace

std::optional<Weight> Place::store(const Weight& values, int64_t groups) const {
  const std::vector<std::string_view> words = split(tensor->layout(), ':');  // "FRACTAL_Z:16"
  const std::optional<Format> format = find_format(words.front());
  if (!format || !holds_floats() || values.size() != size()) return std::nullopt;

  Weight stored = values.cast(*dtype);
  const auto& shape = tensor->shape().dim();
  if (is_blocked(*format) && !shape.empty()) {
    const Ints plain = padded_dims(*this, *format);
    Layout layout{*format, plain_format(*format, origin), static_cast<int16_t>(*shape.rbegin())};
    if (*format == Format::fractal_z || *format == Format::fractal_z_3d)
      layout.groups = static_cast<int32_t>(groups);
    if (words.size() > 1) std::from_chars(words[1].begin(), words[1].end(), layout.groups);
    if (element_count(plain) != size() || !Storage::suits(layout, plain)) return std::nullopt;
    if (!std::ranges::equal(Storage(layout, plain).shape(), shape)) return std::nullopt;
    stored = stored.reshaped(plain).laid_out(layout);
  } else if (!std::ranges::equal(shape, dims)) {
    return std::nullopt;
  }
  return stored.byte_size() == std::ssize(bytes) ? std::optional(stored) : std::nullopt;
}

std::vector<std::string_view> CompiledOp::names() const {
  const auto& recorded = attr(def->attr(), "_datadump_original_op_names").list().s();
  std::vector<std::string_view> names(recorded.begin(), recorded.end());
  names.emplace_back(def->name());
  return names;
}

const google::protobuf::RepeatedPtrField<std::string>& CompiledOp::recorded_types() const {
  return attr(def->attr(), "_datadump_original_op_types").list().s();
}

// Older compilers put the op's name in front of the attribute's.
std::string_view CompiledOp::kernel() const {
  const std::string& name = attr(def->attr(), "_kernelname").s();
  return name.empty() ? attr(def->attr(), def->name() + "_kernelname").s() : name;
}

// A fused op's own name is those of all its members run together, too long to read.
std::string CompiledOp::describe() const {
  return fmt::format("op \"{}\" ({}) of the old file", names().front(), def->type());
}

bool CompiledOp::is_fused() const { return names().size() > 2 || mentions(kernel(), {"fused_op"}); }

bool CompiledOp::shows_moved_strides() const {
  return shows(*this, {"StrideHoisting", "ReadSelect", "read_select"});
}

bool CompiledOp::is_cube() const {
  return mentions(def->type(), {"Conv2D", "Conv3D", "Deconvolution", "MatMul", "FullyConnection"});
}

bool CompiledOp::is_transposed_convolution() const {
  return mentions(def->type(), {"DTranspose", "BackpropInput", "Deconvolution"});
}

bool CompiledOp::has_precomputed_batch_norm() const {
  return def->type() == "BNInferenceD" || mentions(def->name(), {"_BNInferenceD"});
}

bool CompiledOp::has_output_stage() const { return shows(*this, {"FixPipe", "FIXPIPE", "fix_pipe"}); }

bool CompiledOp::uses_half() const {
  const auto is_half = [](const pb::TensorDescriptor& tensor) {
    return tensor.dtype() == info(DType::f16).wire;
  };
  return std::ranges::any_of(def->input_desc(), is_half) || std::ranges::any_of(def->output_desc(), is_half);
}

std::vector<CompiledOp> compiled_ops(const om::ModelFile& file) {
  refuse_other_files(file);
  const std::string_view weights = file.container().partition(om::Partition::weights);
  std::unordered_map<std::string, const pb::OpDef*> constants;  // by the name of their output
  for (const pb::OpDef& def : file.def().graph(0).op()) {
    if (def.type() == "Const" || def.type() == "Constant") constants[def.name() + ":0"] = &def;
  }
  std::vector<CompiledOp> ops;
  for (const pb::OpDef& def : file.def().graph(0).op()) {
    CompiledOp op{&def};
    refuse_other_storage(op);
    for (int slot = 0; slot < def.input_size(); ++slot) {
      const auto constant = constants.find(def.input(slot));
      if (constant != constants.end()) op.places.push_back(place_of(op, slot, *constant->second, weights));
    }
    if (!constants.contains(def.name() + ":0")) ops.push_back(std::move(op));
  }
  return ops;
}

}  // namespace omforge::refitting
