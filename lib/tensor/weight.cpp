#include "tensor/weight.h"

#include <atomic>
#include <cstring>

#include "support/error.h"

namespace omforge {
namespace {

std::atomic<int64_t> evaluated_total = 0;

Ints permuted(const Ints& values, const Ints& order) {
  Ints result;
  for (const int64_t axis : order) result.push_back(values[axis]);
  return result;
}

}  // namespace

Weight::Weight(std::shared_ptr<const void> owner, const void* data, DType dtype, Ints dims)
    : data_(std::move(owner), static_cast<const std::byte*>(data)),
      stored_(dtype),
      dtype_(dtype),
      dims_(std::move(dims)) {
  support(dims_.size() <= max_rank, "a constant has {} axes, and the device allows {}", dims_.size(),
          max_rank);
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
  Weight result = contiguous() && !factors_ ? *this : evaluated();
  result.dims_ = std::move(dims);
  return result;
}

Weight Weight::transposed(const Ints& order) const {
  Weight result = factors_ ? evaluated() : *this;
  result.strides_ = permuted(result.contiguous() ? contiguous_strides(dims_) : result.strides_, order);
  result.dims_ = permuted(dims_, order);
  return result;
}

Weight Weight::scaled(Floats factors, const Ints& factor_dims) const {
  const bool was_rounded = size_of(dtype_) < size_of(stored_) || !is_float(stored_);
  if (was_rounded || (factors_ && factor_dims != factor_dims_))
    return evaluated().scaled(std::move(factors), factor_dims);
  for (size_t i = 0; factors_ && i < factors.size(); ++i) factors[i] *= (*factors_)[i];
  Weight result = *this;
  result.factors_ = std::make_shared<const Floats>(std::move(factors));
  result.factor_dims_ = factor_dims;
  result.factor_strides_ = broadcast_strides(factor_dims, dims_.size());
  return result;
}

Weight Weight::cast(DType dtype) const {
  if (dtype == dtype_) return *this;
  // An earlier cast can be skipped only if it lost nothing.
  const bool lossless =
      dtype_ == stored_ || (is_float(stored_) && is_float(dtype_) && size_of(dtype_) > size_of(stored_));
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
  const float* factors = factors_ ? factors_->data() : nullptr;
  const Copy base{dtype_, stored_, {.start = {-elements.begin}}};
  float peak = 0;
  const auto write_part = [&](const Copy& whole) {
    whole.clip({0, elements.size()}, [&](const Copy& part) {
      const float part_peak = part(to, data_.get(), factors);
      if (!(part_peak <= peak)) peak = part_peak;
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
  const double value = element<double>(data_.get(), stored_, offset) * (factors_ ? (*factors_)[factor] : 1);
  return with_type(dtype_, [&]<class T>(T) { return omforge::cast<double>(omforge::cast<T>(value)); });
}

template <class T>
std::vector<T> Weight::values() const {
  std::vector<T> result(size());
  copy(result.data(), {bytes().get(), dtype_}, {{size(), {1}, {1}}});
  return result;
}

Ints Weight::ints() const { return values<int64_t>(); }
Floats Weight::floats() const { return values<float>(); }

std::string_view Weight::source() const {
  return {reinterpret_cast<const char*>(data_.get()), static_cast<size_t>(size() * size_of(stored_))};
}

bool Weight::operator==(const Weight& other) const {
  const auto steps = [](const Weight& w) {
    return std::tie(w.stored_, w.dtype_, w.layout_, w.dims_, w.strides_, w.factor_dims_);
  };
  if (steps(*this) != steps(other) || (factors_ == nullptr) != (other.factors_ == nullptr)) return false;
  return (factors_ == other.factors_ || *factors_ == *other.factors_) &&
         (data_ == other.data_ || source() == other.source());
}

size_t Weight::hash() const {
  const std::string_view bytes = source();
  const size_t end = std::min<size_t>(bytes.size(), 64);
  const std::hash<std::string_view> hash;
  return hash(bytes.substr(0, end)) * 3 + hash(bytes.substr(bytes.size() - end)) + bytes.size();
}

}  // namespace omforge
