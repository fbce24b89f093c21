#include "exec/run.h"

#include <chrono>
#include <cstring>

#include "exec/evaluate.h"
#include "exec/host.h"
#include "ops/aipp.h"
#include "plan/external.h"
#include "support/error.h"
#include "support/text.h"

namespace omforge {
namespace {

// Raw images may lack their axes of size 1, as image libraries give them. With dynamic AIPP the settings say
// what shape they have.
bool fits(const Value* input, const Tensor& given) {
  if (!input->type.fixed()) return allows(input->type, given.dims);
  Ints wanted = input->type.sizes();
  Ints sizes = given.dims;
  if (const Node* aipp = aipp_reading(*input)) {
    if (aipp_kernel(*aipp).settings_per_image) return given.size() <= input->type.size();
    std::erase(wanted, 1);
    std::erase(sizes, 1);
  }
  return sizes == wanted || (!input->type.layout.plain() && sizes == input->type.stored_sizes());
}

// The kernel would refuse them too, but cannot say why.
void check_aipp_settings(const Value& images, const Tensor& given, const MemoryPlan& plan,
                         const std::byte* memory) {
  const Node* node = aipp_reading(images);
  if (node == nullptr || node->input(1)->constant() != nullptr) return;
  Aipp kernel = aipp_kernel(*node);
  kernel.raw_bytes = given.size();
  for (int64_t image = 0; image < kernel.batch; ++image) {
    const char* fault = kernel.fault(memory + plan.offset(*node->input(1)), image);
    if (fault == nullptr) continue;
    throw Error(Code::bad_value, fmt::format("the AIPP settings for image {} cannot work: {}", image, fault),
                fmt::format("correct the array for the input \"{}\"", node->input(1)->producer->name));
  }
}

void place_input(const Tensor& given, const Value& input, std::byte* place) {
  const Type& type = input.type;
  const auto refuse = [&](std::string_view problem) {
    throw Error(Code::bad_value,
                fmt::format("the array for the input \"{}\" {}", input.producer->name, problem),
                fmt::format("give an array of {}", with_ranges(type)));
  };
  if (!fits(&input, given)) refuse("has the shape " + to_string(given.dims));
  const bool is_plain_image = !type.layout.plain() && given.dims == type.sizes();
  const Weight stored = Weight(given).cast(type.dtype).laid_out(is_plain_image ? type.layout : Layout{});
  stored.write({0, stored.byte_size() / size_of(type.dtype)}, place);
  if (is_float(type.dtype) || given.dtype == type.dtype || is_plain_image) return;
  for (int64_t i = 0; i < given.size(); ++i) {
    const auto value = element<double>(given.data.get(), given.dtype, i);
    if (element<double>(place, type.dtype, i) != value) refuse(fmt::format("holds {}", value));
  }
}

void check_count(const std::vector<const Value*>& wanted, std::span<const Tensor> inputs) {
  if (inputs.size() != wanted.size()) {
    const auto shown = [](const Value* input) {
      return fmt::format("{} {}", input->producer->name, with_ranges(input->type));
    };
    throw Error(Code::bad_value,
                fmt::format("the model has {} input(s), but {} were given", wanted.size(), inputs.size()),
                "give one --input for each of: " + join(wanted, ", ", shown));
  }
}

// With dynamic AIPP the arrays fit every image size, and only the settings tell those gears apart.
bool settings_suit(const Graph& gear, std::span<const Tensor> inputs) {
  const std::vector<const Value*> all = gear.inputs();
  return std::ranges::all_of(all, [&](const Value* input) {
    const Node* aipp = aipp_reading(*input);
    if (aipp == nullptr || !aipp->input(1)->producer->is("Data")) return true;
    const Tensor& settings = inputs[std::ranges::find(all, aipp->input(1)) - all.begin()];
    return settings.byte_size() >= aipp_settings_bytes(1) &&
           aipp_kernel(*aipp).fault(settings.data.get(), 0) == nullptr;
  });
}

// Rules out most gears without the walk over all their nodes that finds their inputs.
bool starts_otherwise(const Graph& gear, std::span<const Tensor> inputs) {
  const Node& first = *gear.begin();
  const int64_t index = first.is("Data") ? first.attr<int64_t>("index") : -1;
  return index >= 0 && index < std::ssize(inputs) && !fits(first.output(), inputs[index]);
}

int64_t gear_for(const Node& gears, std::span<const Tensor> inputs) {
  std::optional<int64_t> nearest;  // whose run will say what is wrong with the settings
  for (int64_t gear = 0; gear < std::ssize(gears.subgraphs); ++gear) {
    if (starts_otherwise(gears.subgraphs[gear], inputs)) continue;
    if (!std::ranges::equal(gears.subgraphs[gear].inputs(), inputs, fits)) continue;
    if (settings_suit(gears.subgraphs[gear], inputs)) return gear;
    nearest = gear;
  }
  if (nearest) return *nearest;
  const auto shown = [](const Graph& gear) {
    return join(gear.inputs(), " ", [](const Value* input) { return to_string(input->type.dims); });
  };
  throw Error(Code::bad_value,
              "no gear has the shapes " +
                  join(inputs, " ", [](const Tensor& input) { return to_string(input.dims); }),
              "give arrays with the shapes of one gear: " + join(gears.subgraphs, "; ", shown));
}

Lowering::AddressOf addresses(const Graph& graph, const MemoryPlan& plan) {
  // The application's buffers are not really behind the arena, so each is a region of its own.
  std::map<int64_t, int64_t> port_at;
  int64_t region = Address::first_port;
  for (const Value* port : ports_of(graph, plan)) port_at[plan.offset(*port)] = region++;
  return [&plan, port_at](const Value& value) {
    const int64_t offset = plan.offset(value);
    if (is_external(plan, value)) {
      const auto [start, block] = *std::prev(port_at.upper_bound(offset));
      return Address{block, offset - start};
    }
    if (value.constant() != nullptr) return Address{Address::weights, offset};
    const auto port = port_at.find(offset);
    return port != port_at.end() ? Address{port->second} : Address{Address::arena, offset};
  };
}

// Lowering all the gears for a run of one would take longer than the run. The file's own choice must agree.
void lower_gear(const Graph& graph, int64_t gear, Lowering& out) {
  const Node* const gears = gear_switch(graph);
  if (gears == nullptr) return out.graph(graph);
  const Value* const choice = gears->input(0);
  def_of(*choice->producer).lower(*choice->producer, out);
  const Lowering::Label other = out.jump({.expected = gear, .dtype = choice->type.dtype}, choice);
  out.graph(gears->subgraphs[gear]);
  const Lowering::Label exit = out.jump({});
  out.land(other);
  out.emit(Stop{Status::no_such_branch}, Lowering::Operands{});
  out.land(exit);
}

// For an observer, each node is followed by an instruction that does nothing. Reaching that calls it.
void run_gear(const Graph& graph, int64_t gear, const MemoryPlan& plan, std::span<std::byte* const> regions,
              const Observer& observe) {
  std::map<Lowering::Label, const Node*> ends;
  Program program;
  Lowering lowering(program, addresses(graph, plan));
  const auto mark_end = [&](const Node& node) {
    if (node.weight || node.outputs.empty()) return;
    ends[lowering.here()] = &node;
    lowering.emit(Stop{Status::ok}, Lowering::Operands{});
  };
  if (observe) lowering.after_node = mark_end;
  lower_gear(graph, gear, lowering);
  if (!observe) return run_on_host(program, regions, /*reproducible=*/false);

  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
  run_on_host(program, regions, /*reproducible=*/false, [&](Lowering::Label at) {
    const auto end = ends.find(at);
    if (end == ends.end()) return;
    Step step{.node = *end->second, .seconds = std::chrono::duration<double>(Clock::now() - start).count()};
    for (const Value& output : step.node.outputs)
      step.results.push_back({output.type, regions[Address::arena] + plan.offset(output)});
    observe(step);
    start = Clock::now();
  });
}

}  // namespace

const Node* gear_switch(const Graph& graph) {
  const Node* node = graph.outputs().front()->producer;
  return node->is("Case") && node->input(0)->producer->is("MapIndex") ? node : nullptr;
}

std::vector<const Value*> ports_of(const Graph& graph, const MemoryPlan& plan) {
  std::vector<const Value*> ports = graph.inputs();
  std::ranges::copy(external_blocks(graph, plan), std::back_inserter(ports));
  ports.insert(ports.end(), graph.outputs().begin(), graph.outputs().end());
  return ports;
}

Program lower(const Graph& graph, const MemoryPlan& plan) {
  Program program;
  Lowering(program, addresses(graph, plan)).graph(graph);
  return program;
}

std::vector<Tensor> as_inputs(const Graph& graph, std::span<const Tensor> arrays) {
  const std::vector<const Value*> wanted = graph.inputs();
  check_count(wanted, arrays);
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < wanted.size(); ++i)
    place_input(arrays[i], *wanted[i], inputs.emplace_back(wanted[i]->type.dtype, arrays[i].dims).data.get());
  return inputs;
}

std::vector<Tensor> run(const Graph& graph, const MemoryPlan& plan, std::string_view weights,
                        std::span<const Tensor> inputs, const Observer& observe) {
  const Node* const gears = gear_switch(graph);
  const int64_t gear = gears != nullptr ? gear_for(*gears, inputs) : 0;
  const Graph& active = gears != nullptr ? gears->subgraphs[gear] : graph;
  const std::vector<const Value*> wanted = active.inputs();
  check_count(wanted, inputs);

  const std::shared_ptr<std::byte> memory = allocate(plan.memory_size);
  std::memset(memory.get(), 0xff, plan.memory_size);  // NaN, so that reading what was never written shows
  std::vector<std::byte*> regions{reinterpret_cast<std::byte*>(const_cast<char*>(weights.data())),
                                  memory.get()};
  for (const Value* port : ports_of(graph, plan)) {
    const Weight* external = is_external(plan, *port) ? port->constant() : nullptr;  // as loaded, so in place
    regions.push_back(external != nullptr ? const_cast<std::byte*>(external->bytes().get())
                                          : memory.get() + plan.offset(*port));
  }
  for (size_t i = 0; i < inputs.size(); ++i)
    place_input(inputs[i], *wanted[i], memory.get() + plan.offset(*wanted[i]));
  for (size_t i = 0; i < inputs.size(); ++i) check_aipp_settings(*wanted[i], inputs[i], plan, memory.get());
  if (gears != nullptr) {  // as the runtime would
    const Node& finder = *gears->input(0)->producer;
    const int64_t length = finder.input_type(0).size();
    const Weight* table = finder.input(1)->constant();
    require(table != nullptr && (gear + 1) * length <= table->size(), "the table of gears is too short");
    table->write({gear * length, (gear + 1) * length}, memory.get() + plan.offset(*finder.input(0)));
  }

  run_gear(graph, gear, plan, regions, observe);

  std::vector<Tensor> results;
  for (const Value* output : active.outputs())
    results.push_back(Stored{output->type, memory.get() + plan.offset(*output)}.plain());
  return results;
}

std::vector<Tensor> as_delivered(const Graph& graph, std::vector<Tensor> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Layout& layout = graph.outputs()[i]->type.layout;
    if (layout.plain()) continue;
    const Tensor stored(outputs[i].dtype, Type::of(outputs[i].dtype, outputs[i].dims, layout).stored_sizes());
    Weight(outputs[i]).laid_out(layout).write({0, stored.size()}, stored.data.get());
    outputs[i] = stored;
  }
  return outputs;
}

}  // namespace omforge
