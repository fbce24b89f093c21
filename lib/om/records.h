// The partitions that are runs of binary records. The readers throw Code::unloadable_model at damage.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace omforge::om {

// An input or output, as an application sees it.
struct PortRecord {
  std::string name;
  int64_t size = 0;  // in bytes, without padding
  int format = 0;
  int dtype = 0;  // the API number
  std::vector<int64_t> dims;
  std::vector<int64_t> buffer_dims = {};  // of a raw image, where they differ from those of its pixels
  std::vector<int64_t> ranges = {};       // low and high for each dim, if any is -1. A high of -1 is no limit

  bool operator==(const PortRecord&) const = default;
};

// The numbers are those of the attribute mbatch_dynamic_type.
enum class GearKind { none = 0, batch = 1, image_size = 2, dims = 3 };

// The shapes that an application may choose between.
struct Gears {
  GearKind kind = GearKind::none;
  std::vector<std::vector<int64_t>> values;  // for each gear: [batch], [height, width], or a value per -1
  std::vector<std::string> output_shapes;    // "gear,output,dim,dim..."
  std::vector<std::string> input_order;      // the inputs' names, in the order that the values follow

  bool operator==(const Gears&) const = default;
};

// All that an application can ask of a model without running it.
struct Interface {
  std::vector<PortRecord> inputs;
  std::vector<PortRecord> outputs;
  Gears gears;

  bool operator==(const Interface&) const = default;
};

// The payload of Partition::inout_info.
std::string inout_info(std::span<const PortRecord> inputs, std::span<const PortRecord> outputs,
                       const Gears& gears = {});
Interface read_inout_info(std::string_view payload);

struct KernelRecord {
  std::string_view name;
  std::string_view binary;

  bool operator==(const KernelRecord&) const = default;
};

// The payload of Partition::kernels or Partition::aicpu_kernels. Records that are read point into it.
// A store of kernels has each one's head, and then its binary.
std::string kernel_head(const KernelRecord& kernel);
std::vector<KernelRecord> read_kernel_store(std::string_view payload);

}  // namespace omforge::om
