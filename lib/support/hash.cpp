#include "support/hash.h"

#include <fmt/core.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace omforge {

struct Hash::State : XXH3_state_t {};

Hash::Hash() : state_(std::make_unique<State>()) { XXH3_128bits_reset(state_.get()); }

Hash::~Hash() = default;

Hash& Hash::add(std::string_view part) {
  const uint64_t size = part.size();
  XXH3_128bits_update(state_.get(), &size, sizeof size);
  XXH3_128bits_update(state_.get(), part.data(), part.size());
  return *this;
}

std::string Hash::hex() const {
  const XXH128_hash_t digest = XXH3_128bits_digest(state_.get());
  return fmt::format("{:016x}{:016x}", digest.high64, digest.low64);
}

}  // namespace omforge
