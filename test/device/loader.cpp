// Stands in for the chip's scheduler: opens a model's library, and launches tasks on memory that it is given.
// It is built for the ARM core, and shares no code with lib/. emulator.py writes its commands, one a line:
//
//   library FILE
//   memory FILE ro|rw              maps the file between two areas that cannot be touched
//   task ENTRY ARGS [MEMORY OFFSET]...   fills these addresses into the file's bytes, and launches them
//
// Each task prints its status. The first that is not 0 ends the run.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <vector>

namespace {

constexpr size_t guard_size = 1 << 20;
constexpr size_t first_address = 20;  // in a task's args

void require(bool condition, const std::string& otherwise) {
  if (condition) return;
  std::cerr << otherwise << '\n';
  std::exit(1);
}

char* map_guarded(const std::string& path, bool writable) {
  const size_t size = std::filesystem::file_size(path);
  void* const area = mmap(nullptr, size + 2 * guard_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(area != MAP_FAILED, "no room for " + path);
  char* const start = static_cast<char*>(area) + guard_size;
  const int protection = writable ? PROT_READ | PROT_WRITE : PROT_READ;
  require(mmap(start, size, protection, MAP_SHARED | MAP_FIXED, open(path.c_str(), O_RDWR), 0) == start,
          "cannot map " + path);
  return start;
}

uint32_t launch(void* entry, const std::string& path, const std::vector<char*>& addresses) {
  const auto size = static_cast<std::streamsize>(std::filesystem::file_size(path));
  std::vector<char> storage(4 + size);
  char* const args = storage.data() + 4;  // all the alignment that the runtime promises
  std::ifstream(path, std::ios::binary).read(args, size);
  std::memcpy(args + first_address, addresses.data(), addresses.size() * sizeof(char*));
  return reinterpret_cast<uint32_t (*)(void*)>(entry)(args);
}

}  // namespace

int main() {
  void* library = nullptr;
  std::vector<char*> memories;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    std::string command, first, second;
    words >> command >> first >> second;
    if (command == "library") {
      library = dlopen(first.c_str(), RTLD_NOW | RTLD_GLOBAL);
      require(library != nullptr, "cannot open " + first);
    } else if (command == "memory") {
      memories.push_back(map_guarded(first, second == "rw"));
    } else {
      void* const entry = dlsym(library, first.c_str());
      require(entry != nullptr, "the library has no " + first);
      std::vector<char*> addresses;
      for (size_t memory = 0, offset = 0; words >> memory >> offset;) {
        addresses.push_back(memories.at(memory) + offset);
      }
      const uint32_t status = launch(entry, second, addresses);
      std::cout << status << '\n';
      if (status != 0) break;
    }
  }
}
