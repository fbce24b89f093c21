// The name under which a compilation is cached.
#pragma once

#include "driver/handover/study.h"

namespace omforge {

// Two hashes. Conversions that differ only in the values of weights share the first.
struct CacheKey {
  std::string network;
  std::string weights;

  std::string text() const { return network + "-" + weights; }
  bool operator==(const CacheKey&) const = default;
};

CacheKey cache_key(const Options& options, const Study& study);

}  // namespace omforge
