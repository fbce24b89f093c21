#include "tensor/weight.h"

#include <atomic>
#include <cstring>

#include "core/maths.h"
#include "support/error.h"
#include "tensor/allowance.h"

namespace omforge {
namespace {

std::atomic<int64_t> evaluated_total = 0;

Ints permuted(const Ints& values, const Ints& order) {
  Ints result;
  for (const int64_t axis : order) result.push_back(values[axis]);
  return result;
}

// The strides for dims that differ only in their axes of size 1.
Ints carried_over(const Ints& strides, const Ints& from, const Ints& to) {
  Ints result(to.size());
  for (size_t axis = 0, old = 0; axis < to.size(); ++axis) {
    if (to[axis] == 1) continue;
    while (from[old] == 1) ++old;
    result[axis] = strides[old++];
  }
  return result;
}

bool same(const std::shared_ptr<const Floats>& a, const std::shared_ptr<const Floats>& b) {
  return a == b || (a && b && *a == *b);
}

}  // namespace

Weight::Weight(std::shared_ptr<const void> owner, const void* data, DType dtype, Ints dims)
    : data_(std::move(owner), static_cast<const std::byte*>(data)),
      stored_(dtype),
      dtype_(dtype),
      dims_(std::move(dims)) {
  support(dims_.size() <= max_rank, "a constant has {} axes, and the device allows {}", dims_.size(),
          max_rank);
  // Bytes that only their maker and we hold were made for us. A mapped file has more holders.
  if (data_.use_count() <= 2) Allowance::spend(size() * size_of(dtype));
}

Weight Weight::scalar(double value, DType dtype) {
  const Tensor tensor(dtype, {});
  set_element(tensor.data.get(), dtype, 0, value);
  return Weight(tensor);
}

int64_t Weight::byte_size() const {
  return (layout_.plain() ? size() : Storage(layout_, dims_).elements()) * size_of(dtype_);
}

bool Weight::contiguous() const { return strides_.empty(); }

Weight Weight::evaluated() const {
  Weight plain = *this;
  plain.layout_ = {};
  const Tensor tensor(dtype_, dims_);
  plain.write({0, size()}, tensor.data.get());
  evaluated_total += tensor.byte_size();
  return Weight(tensor);
}

int64_t Weight::evaluated_bytes() { return evaluated_total; }

Weight Weight::reshaped(Ints dims) const {
  ensure(element_count(dims) == size(), "a reshaped constant changes its size");
  if (dims == dims_) return *this;
  Weight result = *this;
  if (contiguous() && (!factors_ || factors_->size() == 1)) {
    if (factors_) result.factor_strides_.assign(dims.size(), 0);
  } else if (without_ones(dims) == without_ones(dims_)) {
    if (!contiguous()) result.strides_ = carried_over(strides_, dims_, dims);
    if (factors_) result.factor_strides_ = carried_over(factor_strides_, dims_, dims);
  } else {
    result = evaluated();
  }
  result.dims_ = std::move(dims);
  return result;
}

Weight Weight::transposed(const Ints& order) const {
  Weight result = *this;
  result.strides_ = permuted(contiguous() ? contiguous_strides(dims_) : strides_, order);
  result.dims_ = permuted(dims_, order);
  if (factors_) result.factor_strides_ = permuted(factor_strides_, order);
  if (result.strides_ == contiguous_strides(result.dims_)) result.strides_.clear();
  return result;
}

Weight Weight::scaled(Floats factors, const Ints& factor_dims) const {
  const Ints strides = broadcast_strides(factor_dims, dims_.size());
  const bool was_rounded = size_of(dtype_) < size_of(stored_) || !is_float(zeros_ ? dtype_ : stored_);
  if (was_rounded || (factors_ && factors_->size() != 1 && factors.size() != 1 && strides != factor_strides_))
    return evaluated().scaled(std::move(factors), factor_dims);

  Weight result = *this;
  if (!factors_ || factors_->size() == 1) {
    result.factor_strides_ = strides;
    if (zeros_) result.zeros_ = std::make_shared<const Floats>(factors.size(), zeros_->front());
  } else if (factors.size() == 1) {
    factors = Floats(factors_->size(), factors.front());
  }
  for (size_t i = 0; factors_ && i < factors.size(); ++i)
    factors[i] *= (*factors_)[factors_->size() == 1 ? 0 : i];
  result.factors_ = std::make_shared<const Floats>(std::move(factors));
  return result;
}

Weight Weight::dequantized(Floats scales, Floats zeros, const Ints& scale_dims, DType dtype) const {
  ensure(is_integer(dtype_) && size_of(dtype_) == 1 && scales.size() == zeros.size(),
         "a constant cannot be dequantised");
  Weight result = dtype_ == stored_ && !factors_ ? *this : evaluated();
  result.dtype_ = dtype;
  result.factors_ = std::make_shared<const Floats>(std::move(scales));
  result.zeros_ = std::make_shared<const Floats>(std::move(zeros));
  result.factor_strides_ = broadcast_strides(scale_dims, dims_.size());
  return result;
}

std::optional<Weight::Codes> Weight::codes() const {
  if (!zeros_ || !is_float(dtype_)) return std::nullopt;
  Codes codes{*this, *factors_, *zeros_};
  for (size_t axis = 0; axis < dims_.size(); ++axis) {
    if (factor_strides_[axis] == 0 || dims_[axis] == 1) continue;
    if (codes.axis) return std::nullopt;
    codes.axis = axis;
  }
  codes.integers.dtype_ = stored_;
  codes.integers.factors_ = codes.integers.zeros_ = nullptr;
  codes.integers.factor_strides_.clear();
  return codes;
}

Weight Weight::cast(DType dtype) const {
  if (dtype == dtype_) return *this;
  // An earlier cast can be skipped only if it lost nothing.
  const bool widened = is_float(dtype_) && size_of(dtype_) > size_of(stored_);
  const bool lossless =
      zeros_ ? dtype_ == DType::f32
             : dtype_ == stored_ ||
                   (widened && (is_float(stored_) || (size_of(stored_) == 1 && is_float(dtype))));
  Weight result = lossless && (!factors_ || is_float(dtype)) ? *this : evaluated();
  result.dtype_ = dtype;
  return result;
}

Weight Weight::laid_out(const Layout& layout) const {
  if (layout == layout_) return *this;
  ensure(layout_.plain() && Storage::suits(layout, dims_), "a constant does not suit its layout");
  const bool joins_axes =
      layout.format == Format::fractal_z_c04 || (layout.origin == Format::nd && dims_.size() > 3);
  Weight result = joins_axes && (!contiguous() || factors_) ? evaluated() : *this;
  result.layout_ = layout;
  return result;
}

float Weight::write(Range elements, std::byte* to) const {
  if (layout_.plain() && contiguous() && !factors_) {
    const Copy run{
        dtype_, stored_, {.start = {0, elements.begin}, .depth = 1, .loops = {{elements.size(), {1, 1}}}}};
    return run(to, data_.get());
  }
  const float* factors = factors_ ? factors_->data() : nullptr;
  const Copy base{dtype_, stored_, {.start = {-elements.begin}}};
  float peak = 0;
  const auto write_part = [&](const Copy& whole) {
    whole.clip({0, elements.size()}, [&](const Copy& part) {
      peak = maths::larger(peak, part(to, data_.get(), factors, zeros_ ? zeros_->data() : nullptr));
    });
  };

  const Ints strides = contiguous() ? contiguous_strides(dims_) : strides_;
  if (layout_.plain()) {
    Copy whole = base;
    const Ints targets = contiguous_strides(dims_);
    for (size_t axis = 0; axis < dims_.size(); ++axis) {
      whole.nest.add({dims_[axis], {targets[axis], strides[axis], factors_ ? factor_strides_[axis] : 0}});
    }
    write_part(whole);
  } else {
    const Storage storage(layout_, dims_);
    if (storage.elements() != size()) std::memset(to, 0, elements.size() * size_of(dtype_));
    storage.packing(base, strides, factor_strides_, write_part);
  }
  return peak;
}

std::shared_ptr<const std::byte> Weight::bytes() const {
  return contiguous() && !factors_ && dtype_ == stored_ ? data_ : evaluated().data_;
}

double Weight::at(int64_t index) const {
  int64_t offset = contiguous() ? index : 0;
  int64_t factor = 0;
  for (size_t axis = dims_.size(); axis-- > 0; index /= dims_[axis]) {
    if (!contiguous()) offset += index % dims_[axis] * strides_[axis];
    if (factors_) factor += index % dims_[axis] * factor_strides_[axis];
  }
  const double code = element<double>(data_.get(), stored_, offset) - (zeros_ ? (*zeros_)[factor] : 0);
  const double value = code * (factors_ ? (*factors_)[factor] : 1);
  return with_type(dtype_, [&]<class T>(T) { return omforge::cast<double>(omforge::cast<T>(value)); });
}

template <class T>
std::vector<T> Weight::values() const {
  std::vector<T> result(size());
  if (dtype_ == dtype_of<T>)
    std::copy_n(bytes().get(), result.size() * sizeof(T), reinterpret_cast<std::byte*>(result.data()));
  else
    copy(result.data(), {bytes().get(), dtype_}, {{size(), {1}, {1}}});
  return result;
}

Ints Weight::ints() const { return values<int64_t>(); }
Floats Weight::floats() const { return values<float>(); }

Floats Weight::unrounded() const {
  Weight wide = *this;
  if (rounds_to_half()) wide.dtype_ = DType::f32;
  return wide.floats();
}

std::string_view Weight::source() const {
  return {reinterpret_cast<const char*>(data_.get()), static_cast<size_t>(size() * size_of(stored_))};
}

bool Weight::operator==(const Weight& other) const {
  const auto steps = [](const Weight& w) {
    return std::tie(w.stored_, w.dtype_, w.layout_, w.dims_, w.strides_, w.factor_strides_);
  };
  return steps(*this) == steps(other) && same(factors_, other.factors_) && same(zeros_, other.zeros_) &&
         (data_ == other.data_ || source() == other.source());
}

size_t Weight::hash() const {
  const std::string_view bytes = source();
  const size_t end = std::min<size_t>(bytes.size(), 64);
  const std::hash<std::string_view> hash;
  return hash(bytes.substr(0, end)) * 3 + hash(bytes.substr(bytes.size() - end)) + bytes.size();
}

}  // namespace omforge
