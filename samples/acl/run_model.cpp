// Runs an .om file on device 0 through AscendCL, and compares its outputs with the expected ones.
//
//   run_model                                        prints the chip's name, as --soc_version takes it
//   run_model MODEL.om INPUT.npy... EXPECTED.npy...  prints the error and the time of a run
//
// The arrays must have the types of the model's inputs, and the outputs must be float32.
// Exit status: 0 close enough, 1 a wrong result or a failed call, 2 the runtime refused to load the file.
// It keeps to C++11, for the old compilers of some boards.
#include <acl/acl.h>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

namespace {

constexpr double error_limit = 3e-2;  // what float16 arithmetic may cost

void require(bool condition, const std::string& otherwise) {
  if (condition) return;
  std::puts(otherwise.c_str());
  std::exit(1);
}

void check(aclError status, const std::string& call) {
  require(status == ACL_SUCCESS, call + " failed with " + std::to_string(status));
}

#define CALL(function, ...) check(function(__VA_ARGS__), #function)

// The data of an .npy file follows a short prefix and a header, whose length the prefix gives.
std::vector<unsigned char> read_array(const std::string& path, size_t size) {
  constexpr size_t prefix = 10;
  std::ifstream file(path, std::ios::binary);
  const std::vector<unsigned char> bytes{std::istreambuf_iterator<char>(file), {}};
  require(bytes.size() >= prefix && bytes.size() == prefix + bytes[8] + 256 * bytes[9] + size,
          path + " is not an array of " + std::to_string(size) + " bytes");
  return {bytes.end() - size, bytes.end()};
}

void* add_buffer(aclmdlDataset* dataset, size_t size) {
  void* memory = nullptr;
  CALL(aclrtMalloc, &memory, size, ACL_MEM_MALLOC_NORMAL_ONLY);
  CALL(aclrtMemset, memory, size, 0xff, size);  // NaN, so that an output that is never written shows
  CALL(aclmdlAddDatasetBuffer, dataset, aclCreateDataBuffer(memory, size));
  return memory;
}

// In the L2 norm, as a share of the expected values'.
double relative_error(const void* on_device, const std::vector<unsigned char>& expected) {
  std::vector<float> got(expected.size() / sizeof(float));
  CALL(aclrtMemcpy, got.data(), expected.size(), on_device, expected.size(), ACL_MEMCPY_DEVICE_TO_HOST);
  const auto* want = reinterpret_cast<const float*>(expected.data());
  double difference = 0;
  double size = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    difference = std::hypot(difference, got[i] - want[i]);
    size = std::hypot(size, want[i]);
  }
  return difference == 0 ? 0 : difference / size;
}

// The process ends soon after, and the runtime frees its buffers when the device is reset.
int run(const char* path, const std::vector<std::string>& arrays) {
  uint32_t model = 0;
  const aclError loaded = aclmdlLoadFromFile(path, &model);
  if (loaded != ACL_SUCCESS) {
    std::printf("aclmdlLoadFromFile failed with %d\n", loaded);
    return 2;
  }
  aclmdlDesc* desc = aclmdlCreateDesc();
  CALL(aclmdlGetDesc, desc, model);
  const size_t input_count = aclmdlGetNumInputs(desc);
  const size_t output_count = aclmdlGetNumOutputs(desc);
  require(arrays.size() == input_count + output_count, "give an array for each input, then for each output");

  aclmdlDataset* inputs = aclmdlCreateDataset();
  for (size_t i = 0; i < input_count; ++i) {
    const size_t size = aclmdlGetInputSizeByIndex(desc, i);
    const std::vector<unsigned char> data = read_array(arrays[i], size);
    CALL(aclrtMemcpy, add_buffer(inputs, size), size, data.data(), size, ACL_MEMCPY_HOST_TO_DEVICE);
  }
  aclmdlDataset* outputs = aclmdlCreateDataset();
  std::vector<void*> results;
  for (size_t i = 0; i < output_count; ++i) {
    require(aclmdlGetOutputDataType(desc, i) == ACL_FLOAT, "an output is not float32");
    results.push_back(add_buffer(outputs, aclmdlGetOutputSizeByIndex(desc, i)));
  }

  CALL(aclmdlExecute, model, inputs, outputs);  // the first run also sets things up
  const auto start = std::chrono::steady_clock::now();
  CALL(aclmdlExecute, model, inputs, outputs);
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;

  bool close = true;
  for (size_t i = 0; i < output_count; ++i) {
    const size_t size = aclmdlGetOutputSizeByIndex(desc, i);
    const double error = relative_error(results[i], read_array(arrays[input_count + i], size));
    std::printf("%s error %.1e, ", aclmdlGetOutputNameByIndex(desc, i), error);
    close = close && error <= error_limit;
  }
  std::printf("%.2f ms\n", time.count());
  CALL(aclmdlUnload, model);
  return close ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  CALL(aclInit, nullptr);
  CALL(aclrtSetDevice, 0);
  int status = 0;
  if (argc > 1) {
    status = run(argv[1], {argv + 2, argv + argc});
  } else {
    const char* chip = aclrtGetSocName();
    require(chip != nullptr, "the runtime does not name the chip");
    std::puts(chip);
  }
  CALL(aclrtResetDevice, 0);
  check(aclFinalize(), "aclFinalize");
  return status;
}
