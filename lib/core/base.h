// Helpers that every part of core needs. Like all of core, they neither allocate nor throw.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace omforge {

constexpr int64_t ceil_div(int64_t n, int64_t k) { return (n + k - 1) / k; }
constexpr int64_t round_up(int64_t n, int64_t k) { return ceil_div(n, k) * k; }
constexpr int64_t floor_div(int64_t n, int64_t k) { return n / k - (n % k != 0 && (n < 0) != (k < 0)); }

// Data inside model files and .om files is not aligned.
template <class T>
T load(const void* address) {
  T value;
  __builtin_memcpy(static_cast<void*>(&value), address, sizeof value);
  return value;
}

template <class T>
void store(void* address, T value) {
  __builtin_memcpy(address, &value, sizeof value);
}

// The half-open range [begin, end).
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  constexpr int64_t size() const { return end - begin; }
};

// A reference to a callable, for callbacks where std::function's heap is not to be had.
template <class... Args>
class Callback {
 public:
  template <class F>
    requires(!std::is_same_v<F, Callback>)
  Callback(const F& function)  // NOLINT(google-explicit-constructor)
      : function_(&function),
        call_([](const void* f, Args... args) { (*static_cast<const F*>(f))(args...); }) {}

  void operator()(Args... args) const { call_(function_, args...); }

 private:
  const void* function_;
  void (*call_)(const void*, Args...);
};

}  // namespace omforge
