#include "driver/verify/seeded.h"

#include <cmath>
#include <random>

#include "ops/aipp.h"
#include "support/text.h"

namespace omforge {
namespace {

constexpr std::string_view positive_only[] = {"Log", "Log1p", "Pow", "Rsqrt", "Sqrt"};

// The standard fixes this engine's numbers, but not those of its distributions.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  double fraction() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  double below(double end) { return std::floor(fraction() * end); }

 private:
  std::mt19937_64 engine_;
};

template <class Make>
Tensor filled(DType dtype, const Ints& sizes, const Make& make) {
  const Tensor tensor(dtype, sizes);
  for (int64_t i = 0, count = tensor.size(); i < count; ++i)
    set_element<double>(tensor.data.get(), dtype, i, make(i));
  return tensor;
}

constexpr size_t enough = 256;  // values to follow from one input

// The places where an input's own values are read: after casts and moves, and inside branches and loops.
std::vector<Use> readers_of(const Value& input) {
  std::vector<Use> readers;
  std::vector<const Value*> copies{&input};
  for (size_t next = 0; next < copies.size() && next < enough; ++next) {
    for (const Use& use : copies[next]->uses) {
      const Node& node = *use.node;
      const Kind kind = kind_of(node);
      if (use.slot == 0 && (kind == Kind::view || kind == Kind::cast || kind == Kind::move)) {
        copies.push_back(node.output());
        continue;
      }
      readers.push_back(use);
      const size_t skipped = node.is("While") ? 0 : 1;
      for (const Graph& subgraph : node.subgraphs) {
        if (use.slot >= skipped) copies.push_back(subgraph.inputs()[use.slot - skipped]);
      }
    }
  }
  return readers;
}

// Whether a comparison chooses between branches of which one cannot run, as that for training may not.
bool guards_unreachable(const Node& comparison) {
  const auto cannot_run = [](const Graph& branch) {
    return std::ranges::any_of(branch, [](const Node& node) { return node.is("OmforgeUnreachable"); });
  };
  std::vector<const Value*> conditions{comparison.output()};
  for (size_t next = 0; next < conditions.size() && next < enough; ++next) {
    for (const auto& [node, slot] : readers_of(*conditions[next])) {
      if (slot == 0 && std::ranges::any_of(node->subgraphs, cannot_run)) return true;
      if (node->is("LogicalAnd")) conditions.push_back(node->output());
    }
  }
  return false;
}

// The constant on the other side of a node with two inputs.
const Weight* partner_of(const Use& use) {
  const Value* other = use.node->inputs().size() == 2 ? use.node->input(1 - use.slot) : nullptr;
  const Weight* weight = other != nullptr ? other->constant() : nullptr;
  return weight != nullptr && weight->size() > 0 ? weight : nullptr;
}

// How many entries there are to choose from, if the values are indices.
std::optional<int64_t> index_limit(std::span<const Use> readers) {
  std::optional<int64_t> limit;
  for (const auto& [node, slot] : readers) {
    if (slot != 1 || !node->op->name.starts_with("Gather")) continue;
    const Dims& dims = node->input_type(0).dims;
    Dims choices = dims;  // of GatherNd, any
    if (node->is("GatherV2") || node->is("GatherElements")) {
      const Weight* given = node->is("GatherV2") ? node->input(2)->constant() : nullptr;
      const int64_t axis = given != nullptr ? given->ints().at(0) : node->attr<int64_t>("dim");
      choices = {dims.at(axis < 0 ? axis + std::ssize(dims) : axis)};
    }
    for (const Dim& dim : choices) {
      if (dim.known()) limit = std::min(dim.value(), limit.value_or(INT64_MAX));
    }
  }
  return limit;
}

// Models that want bytes start by scaling or shifting them by far more than 1.
bool expects_bytes(std::span<const Use> readers) {
  return std::ranges::any_of(readers, [](const Use& use) {
    const Weight* partner = partner_of(use);
    if (partner == nullptr || kind_of(*use.node) != Kind::elementwise) return false;
    const double size = std::abs(partner->at(0));
    return use.node->is("Mul") ? size > 0 && size < 1 / 16.0 : size > 16 && size <= 256;
  });
}

// Broad shapes with some grain, from 0 to 1: networks answer white noise with hardly any signal.
Tensor picture(DType dtype, const Ints& sizes, bool channels_last, double top, Random& random) {
  const int64_t channels = sizes[channels_last ? 3 : 1];
  const int64_t height = sizes[channels_last ? 1 : 2];
  const int64_t width = sizes[channels_last ? 2 : 3];
  constexpr int64_t cells = 7;
  std::vector<double> shades(sizes[0] * channels * cells * cells);
  for (double& shade : shades) shade = random.fraction();
  return filled(dtype, sizes, [&](int64_t i) {
    const int64_t pixel = (channels_last ? i / channels : i) % (height * width);
    const int64_t channel = (channels_last ? i : i / (height * width)) % channels;
    const int64_t plane = i / (channels * height * width) * channels + channel;
    const int64_t cell = pixel / width * cells / height * cells + pixel % width * cells / width;
    return top * (0.8 * shades[plane * cells * cells + cell] + 0.2 * random.fraction());
  });
}

bool has_word(std::string name, std::string_view words) {
  name = lower_case(name);
  return std::ranges::any_of(split(words, '|'),
                             [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

// The small size is one that networks with strides can take. The first axis is the batch, if any input has
// more.
Slots with_sizes_fixed(Slots slots, bool at_top) {
  const bool has_batch = std::ranges::any_of(slots, [](const Slot& slot) { return slot.type.rank() > 1; });
  for (Slot& slot : slots) {
    for (Dim& dim : slot.type.dims) {
      const auto [low, high] = dim.bounds();
      const int64_t small = &dim == slot.type.dims.data() && has_batch ? 1 : 64;
      dim = at_top && high < Dim::unlimited ? high : std::clamp(small, low, high);
    }
  }
  return slots;
}

}  // namespace

std::vector<SeededSize> sizes_to_try(const Slots& slots) {
  const Slots small = with_sizes_fixed(slots, /*at_top=*/false);
  const Slots top = with_sizes_fixed(slots, /*at_top=*/true);
  // A decoder's mask is as long as its cache and its new tokens together.
  constexpr size_t most_guesses = 4;
  std::vector<Slots> guesses{small};
  for (size_t i = 1; i < slots.size() && guesses.size() < most_guesses; ++i) {
    if (slots[0].type.rank() < 2 || slots[i].type.rank() != 2) continue;
    const Dim longer = small[i].type.dims[1] + small[0].type.dims[1];
    if (longer.value() <= slots[i].type.dims[1].bounds().high)
      guesses.emplace_back(small)[i].type.dims[1] = longer;
  }
  if (std::ranges::equal(small, top, {}, &Slot::type, &Slot::type)) return {{guesses}};
  const auto is_bounded = [](const Slot& slot) { return largest_byte_size(slot.type).has_value(); };
  return {{guesses}, {{top}, std::ranges::all_of(slots, is_bounded)}};
}

Tensor seeded_input(const Value& input, uint64_t seed) {
  Random random(seed);
  const std::string& name = input.producer->name;
  const DType dtype = input.type.dtype;
  Ints sizes = input.type.sizes();
  const int64_t count = input.type.size();
  const int64_t length = sizes.empty() ? 1 : sizes.back();
  const std::vector<Use> readers = readers_of(input);
  const auto fill = [&](const auto& make) { return filled(dtype, sizes, make); };

  // The switches of a graph that can also train.
  if (count == 1 && !has_word(name, "mask")) {
    if (is_float(dtype) && has_word(name, "keep")) return fill([](int64_t) { return 1; });
    if (dtype == DType::boolean || (is_float(dtype) && has_word(name, "drop")))
      return fill([](int64_t) { return 0; });
  }
  if (has_word(name, "mask") || dtype == DType::boolean) {  // with some padding at the end
    return fill([&](int64_t i) { return i % length < length - length / 8 ? 1 : 0; });
  }
  if (const std::optional<int64_t> limit = index_limit(readers); limit && *limit > 0) {
    if (has_word(name, "position")) return fill([&](int64_t i) { return i % length % *limit; });
    return fill([&](int64_t) { return random.below(static_cast<double>(*limit)); });
  }
  const auto is_channels = [](int64_t size) { return size == 1 || size == 3 || size == 4; };
  if ((is_float(dtype) || dtype == DType::u8) && count > 0 && (sizes.size() == 3 || sizes.size() == 4)) {
    Ints batch = sizes;
    if (sizes.size() == 3) batch.insert(batch.begin(), 1);
    const bool channels_first = sizes.size() == 4 && is_channels(batch[1]);
    if (channels_first || (batch[3] == 3 || (sizes.size() == 4 && is_channels(batch[3])))) {
      const double top = dtype == DType::u8 || expects_bytes(readers) ? 255 : 1;
      Tensor tensor = picture(dtype, batch, !channels_first, top, random);
      tensor.dims = sizes;
      return tensor;
    }
  }
  // A single number is a setting, such as a size or a threshold.
  if (count == 1 && has_word(name, "size|len")) return fill([](int64_t) { return 16; });
  // Such as a sample rate, a dropout rate, or a byte that is to become a one-hot row.
  for (const Use& use : readers) {
    const Weight* choices = use.node->is("Equal") ? partner_of(use) : nullptr;
    if (choices == nullptr || (count > 1 && (choices->size() == 1 || is_float(dtype)))) continue;
    // Any other float is compared to find a special case, such as a temperature of 0, that skips the model.
    if (is_float(dtype) && !guards_unreachable(*use.node)) continue;
    const auto choice_count = static_cast<double>(choices->size());
    return fill([&](int64_t) { return choices->at(static_cast<int64_t>(random.below(choice_count))); });
  }
  if (is_float(dtype)) {
    const auto needs_positive = [](const Use& use) {
      return std::ranges::count(positive_only, use.node->op->name) > 0;
    };
    const double least = std::ranges::any_of(readers, needs_positive) ? 0 : -1;
    return fill([&](int64_t) { return count == 1 ? 0.5 : least + (1 - least) * random.fraction(); });
  }

  const double end = size_of(dtype) == 1 ? 128 : 2;
  return fill([&](int64_t) { return count == 1 ? 1 : random.below(end); });
}

RawImages seeded_images(const Node& aipp, uint64_t seed) {
  Random random(seed);
  if (aipp.input(1)->constant() != nullptr)
    return {picture(DType::u8, aipp.input_type(0).sizes(), /*channels_last=*/true, 255, random)};

  // Images of the model's own size, scaled to lie between 0 and 1, in a format that the buffer has room for.
  const Aipp kernel = aipp_kernel(aipp);
  const auto bytes_in = [&](PixelFormat format) {
    return raw_image_bytes(format, kernel.width, kernel.height);
  };
  const PixelFormat format = kernel.channels == 1 ? PixelFormat::yuv400
                             : kernel.batch * bytes_in(PixelFormat::rgb888) <= kernel.raw_bytes
                                 ? PixelFormat::rgb888
                                 : PixelFormat::yuv420sp;
  const Tensor settings = filled(DType::u8, aipp.input_type(1).sizes(), [](int64_t) { return 0; });
  store(settings.data.get(), AippBatch{.format = format,
                                       .image_count = static_cast<uint8_t>(kernel.batch),
                                       .width = static_cast<int32_t>(kernel.width),
                                       .height = static_cast<int32_t>(kernel.height)});
  AippImage image{};
  std::ranges::fill(image.factor, to_half(1.0F / 255));
  for (int64_t i = 0; i < kernel.batch; ++i) store(settings.data.get() + aipp_settings_bytes(i), image);
  const Ints sizes{kernel.batch, 1, kernel.height, ceil_div(bytes_in(format), kernel.height)};
  return {picture(DType::u8, sizes, /*channels_last=*/false, 255, random), settings};
}

}  // namespace omforge
