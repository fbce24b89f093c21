// Windows, Fourier transforms and mel filters. A transform is a product with a constant matrix.
#include <numbers>

#include "core/maths.h"
#include "import/onnx/node.h"

namespace omforge::onnx {
namespace {

constexpr double turn = 2 * std::numbers::pi;
constexpr int64_t most_matrix_elements = 1 << 26;

int64_t fixed_count(const SourceNode& n, size_t slot) {
  const auto count = truncate<int32_t>(n.fixed_scalar(slot));
  require(count > 0, "input {} must be positive", slot);
  return count;
}

DType output_dtype(const SourceNode& n) { return dtype_from(n.integer("output_datatype", 1)); }

// a - b cos(angle) + c cos(2 angle), over one turn.
Values cosine_window(SourceNode& n, double a, double b, double c = 0) {
  const int64_t size = fixed_count(n, 0);
  const Term angle = n.positions(size, 0, DType::f64) * turn / (n.flag("periodic", true) ? size : size - 1);
  return {(angle.then("Cos") * -b + (angle * 2).then("Cos") * c + a).cast(output_dtype(n))};
}

Values hann_window(SourceNode& n) { return cosine_window(n, 0.5, 0.5); }
Values blackman_window(SourceNode& n) { return cosine_window(n, 0.42, 0.5, 0.08); }

Values hamming_window(SourceNode& n) {
  if (n.opset() < 29) return cosine_window(n, 25.0 / 46, 21.0 / 46);
  return cosine_window(n, n.real("alpha", 0.54F), n.real("beta", 0.46F));
}

struct Transform {
  int64_t length;
  bool inverse = false;
  bool one_sided = false;  // the spectrum is that of a real signal, so half of it is left out

  int64_t bins() const { return one_sided ? length / 2 + 1 : length; }
  int64_t inputs() const { return inverse ? bins() : length; }
  int64_t outputs() const { return inverse ? length : bins(); }
  int64_t output_parts() const { return inverse && one_sided ? 1 : 2; }

  // [places * parts, outputs * output_parts], where the parts of a number are its real and imaginary ones.
  template <class T>
  Weight matrix(int64_t places, int64_t parts) const {
    std::vector<std::pair<double, double>> circle;
    for (int64_t i = 0; i < length; ++i) {
      const double angle = (inverse ? turn : -turn) * static_cast<double>(i) / static_cast<double>(length);
      circle.emplace_back(maths::cos(angle), maths::sin(angle));
    }
    std::vector<T> elements;
    for (int64_t row = 0; row < places * parts; ++row) {
      const int64_t place = row / parts;
      const bool has_twin = one_sided && place > 0 && 2 * place < length;
      const double factor = inverse ? (has_twin ? 2 : 1) / static_cast<double>(length) : 1;
      for (int64_t output = 0; output < outputs(); ++output) {
        const auto [cosine, sine] = circle[place * output % length];
        const bool imaginary = row % parts == 1;
        elements.push_back(static_cast<T>(factor * (imaginary ? -sine : cosine)));
        if (output_parts() == 2) elements.push_back(static_cast<T>(factor * (imaginary ? cosine : sine)));
      }
    }
    return Weight::of(std::move(elements), {places * parts, outputs() * output_parts()});
  }

  // Of [..., places, parts]. A longer signal is cut, and a shorter one goes on with zeros.
  Term of(SourceNode& n, Term x) const {
    const int64_t parts = x.size(-1);
    const int64_t places = std::min(x.size(-2), inputs());
    require((parts == 1 || parts == 2) && places > 0 && length > 0, "cannot transform a signal of {}",
            to_string(x->type.dims));
    support(places * parts <= most_matrix_elements / 2 / outputs(), "a transform of {} points is too long",
            length);
    Ints sizes = x->type.sizes();
    sizes.resize(sizes.size() - 2);
    const Term rows =
        x.slice(x->type.rank() - 2, {0, places}).reshape({element_count(sizes), places * parts});
    const Weight weights =
        x->type.dtype == DType::f64 ? matrix<double>(places, parts) : matrix<float>(places, parts);
    sizes.insert(sizes.end(), {outputs(), output_parts()});
    return n.matmul(rows, n.constant(weights)).reshape(sizes);
  }
};

Values dft(SourceNode& n) {
  const int64_t given = n.optional_input(2) != nullptr ? truncate<int64_t>(n.fixed_scalar(2))
                                                       : n.integer("axis", n.opset() < 20 ? 1 : -2);
  const int64_t axis = axis_in(given, n.rank());
  require(axis < n.rank() - 1, "the last axis holds the parts of a number, and cannot be transformed");
  Transform transform{n.sizes()[axis], n.flag("inverse"), n.flag("onesided")};
  if (transform.inverse && transform.one_sided) transform.length = 2 * (transform.length - 1);
  if (n.optional_input(1) != nullptr) transform.length = fixed_count(n, 1);
  Ints swap = count_up(0, n.rank());
  std::swap(swap[axis], swap.end()[-2]);
  return {transform.of(n, n.in(0).transpose(swap)).transpose(swap)};
}

Values stft(SourceNode& n) {
  const Term signal = n.rank() == 2 ? n.in(0).reshape({n.sizes()[0], n.sizes()[1], 1}) : n.in(0);
  require(signal->type.rank() == 3, "the signal needs a batch, samples and their parts");
  const int64_t step = fixed_count(n, 1);
  const int64_t length = n.optional_input(3) != nullptr ? fixed_count(n, 3) : n.in(2).size(0);
  require(length <= signal.size(1), "a frame of {} does not fit a signal of {}", length, signal.size(1));
  const Term places = n.positions((signal.size(1) - length) / step + 1, 1) * step + n.positions(length);
  Term frames = n.term(n.gather(signal, places, 1));
  if (n.optional_input(2) != nullptr) frames = frames * n.reshape(n.input(2), {length, 1});
  return {Transform{.length = length, .one_sided = n.flag("onesided", true)}.of(n, frames)};
}

// A triangle for each band. Its corners are whole bins, evenly spaced on a logarithmic scale.
Values mel_weight_matrix(SourceNode& n) {
  const int64_t bands = fixed_count(n, 0);
  const int64_t length = fixed_count(n, 1);
  const int64_t bins = length / 2 + 1;
  support(bands <= most_matrix_elements / bins, "{} bands of {} bins are too many", bands, bins);
  constexpr double knee = 700;  // hertz
  const double lowest = maths::log1p(n.fixed_scalar(3) / knee);
  const double step = (maths::log1p(n.fixed_scalar(4) / knee) - lowest) / static_cast<double>(bands + 2);
  const auto corner = [&](int64_t number) {
    const double hertz = knee * maths::expm1(lowest + step * static_cast<double>(number));
    return maths::floor(static_cast<double>(length + 1) * hertz / n.fixed_scalar(2));
  };
  Floats weights(bins * bands);
  for (int64_t band = 0; band < bands; ++band) {
    const double low = corner(band);
    const double peak = corner(band + 1);
    const double high = corner(band + 2);
    for (int64_t bin = 0; bin < bins; ++bin) {
      const auto at = static_cast<double>(bin);
      const double height = at == peak  ? 1
                            : at < peak ? (at - low) / (peak - low)
                                        : (high - at) / (high - peak);
      weights[bin * bands + band] = static_cast<float>(std::max(height, 0.0));
    }
  }
  return {n.constant(Weight::of(std::move(weights), {bins, bands}).cast(output_dtype(n)))};
}

constexpr Importer importers[] = {
    {"BlackmanWindow", blackman_window},    {"DFT", widened<dft>},
    {"HammingWindow", hamming_window},      {"HannWindow", hann_window},
    {"MelWeightMatrix", mel_weight_matrix}, {"STFT", widened<stft>},
};

}  // namespace

std::span<const Importer> signal_importers() { return importers; }

}  // namespace omforge::onnx
