// Uses the installed library as an application would: converts on several threads, then runs the file.
// Takes a model's flags, reads image.bin and writes output.bin.
#include <omforge/omforge.h>

#include <cstdio>
#include <stdexcept>
#include <thread>

int main(int argc, char** argv) {
  std::vector<omforge::Conversion> done(4);
  std::vector<std::thread> threads;
  threads.reserve(done.size());
  for (size_t i = 0; i < done.size(); ++i) {
    std::vector<std::string> flags(argv + 1, argv + argc);
    flags.push_back(i == 0 ? "--soc_version=none" : "--output=" + std::to_string(i));
    threads.emplace_back([&done, i, flags] { done[i] = omforge::convert(flags); });
  }
  for (std::thread& thread : threads) thread.join();
  for (const omforge::Conversion& one : done) std::printf("%d %zu\n", one.error, one.files.size());

  omforge::Array image{"float32", {1, 3, 32, 32}, std::vector<std::byte>(3 * 32 * 32 * sizeof(float))};
  if (std::fread(image.bytes.data(), image.bytes.size(), 1, std::fopen("image.bin", "rb")) != 1) return 1;
  const omforge::Array output = omforge::run(done[3].files.back(), {image}).at(0);
  std::fwrite(output.bytes.data(), output.bytes.size(), 1, std::fopen("output.bin", "wb"));
  try {
    image.bytes.pop_back();
    omforge::run(done[3].files.back(), {image});
  } catch (const std::runtime_error& error) {
    std::printf("%.6s\n", error.what());
  }
  std::puts(omforge::inspect(done[3].files.back()).c_str());
}
