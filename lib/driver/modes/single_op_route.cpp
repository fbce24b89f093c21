#include "driver/modes/single_op_graph.h"
#include "driver/routes.h"

namespace omforge {
namespace {

// The options of an ordinary conversion, whose model is the one operator.
Options options_for(const SingleOp& op, Options options) {
  Arguments& given = options.arguments;
  given.set("framework", "1");
  given.erase("external_weight");  // the runtime's loader of single operators reads no other file
  options.output = std::filesystem::path(options.output) / op.file_stem;
  options.open = [&op](const ModelFiles&) -> Source {
    return [&op](std::span<const InputShape>) { return Imported{single_op_graph(op)}; };
  };
  // An entry states its types, so they are narrowed only on request.
  if (!given.has("precision_mode") && !given.has("precision_mode_v2")) options.precision = Precision::origin;
  options.input_format = Format::nd;
  options.gears = {};
  options.port_types = {};
  for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
    const SingleOp::Port& port = op.inputs[slot];
    if (port.type && !port.value) options.port_types.input_layouts[op.input_name(slot)] = port.type->layout;
  }
  for (const SingleOp::Port& port : op.outputs)
    options.port_types.output_layouts.push_back(port.type->layout);
  return options;
}

}  // namespace

Report compile_single_ops(const Options& options, Messages& messages) {
  const std::vector<SingleOp> ops = read_single_ops(options.arguments["singleop"]);
  Report all;
  std::optional<Error> first_error;
  for (size_t position = 0; position < ops.size(); ++position) {
    const SingleOp& op = ops[position];
    try {
      const Report one = compile_ourselves(options_for(op, options), messages, single_op_attributes(op));
      all.files.push_back(one.files.back());
      all.device_code = one.device_code;
      all.slow_unasked = one.slow_unasked;
    } catch (Error& error) {  // the others are still made
      error.within(fmt::format("entry {} ({})", position, op.type));
      if (first_error)
        messages.warn("{}", error.headline());
      else
        first_error = error;
    }
  }
  if (first_error) throw Error(*first_error);
  return all;
}

}  // namespace omforge
