// What turns core into the device's library: its one export, and the C functions that compilers call.
// It is not part of the host build.
#include "core/launch.h"

extern "C" {

[[gnu::visibility("default")]] uint32_t OmforgeRun(void* args) {
  return static_cast<uint32_t>(omforge::launch(static_cast<const std::byte*>(args)));
}

// A fixed size is copied inline, so these do not call themselves.
struct Chunk {
  char bytes[32];
};

void* memmove(void* to, const void* from, size_t size) {
  auto* const target = static_cast<char*>(to);
  const auto* const source = static_cast<const char*>(from);
  if (target > source && target < source + size) {
    while (size-- > 0) target[size] = source[size];
    return to;
  }
  size_t done = 0;
  for (; done + sizeof(Chunk) <= size; done += sizeof(Chunk))
    omforge::store(target + done, omforge::load<Chunk>(source + done));
  for (; done < size; ++done) target[done] = source[done];
  return to;
}

[[gnu::alias("memmove")]] void* memcpy(void* to, const void* from, size_t size);

void* memset(void* to, int value, size_t size) {
  auto* const target = static_cast<char*>(to);
  for (size_t i = 0; i < size; ++i) target[i] = static_cast<char>(value);
  return to;
}

}  // extern "C"
