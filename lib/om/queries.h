// Questions about a stored model that both inspect and check ask. All are safe on damaged values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "om/model_file.h"
#include "om/records.h"

namespace omforge::om {

enum class TaskType : uint32_t {
  kernel = 0,
  event_record = 1,
  event_wait = 2,
  fusion_start = 3,
  fusion_end = 4,
  tensorflow_kernel = 5,
  end_of_graph = 19,
  kernel_with_handle = 26,
  cache = 31,
  cache_barrier = 32,
  refusal = 65535,  // no runtime knows it, so none loads the file
};

inline constexpr uint32_t custom_aicpu_kernel_type = 7;
inline constexpr uint32_t refusal_kernel_type = 255;

// The op that runs a whole graph on our own kernels.
inline constexpr std::string_view program_op_type = "OmforgeProgram";

// Whose code a task launches.
enum class Engine { none, ai_core, builtin, custom_aicpu };

struct Launch {
  Engine engine = Engine::none;
  int64_t op_id = 0;
};

Launch launch_of(const pb::TaskDef& task);

// Whether the op stands for a buffer that the caller fills.
bool is_input(const pb::OpDef& op);

// Whether the file is by omg, which came before atc and bound constants and kernels in other ways.
bool made_by_omg(const pb::ModelDef& model);

// What the shape and type take without padding, if they tell. A count too large for int64 saturates.
std::optional<int64_t> byte_count(const pb::TensorDescriptor& tensor);

// As the framework saw them, whatever the layout.
std::vector<int64_t> origin_dims(const pb::TensorDescriptor& tensor);

// What a runtime that reads only the graph would tell an application.
Interface interface_of(const pb::ModelDef& model);

// Names for the numbers in a PortRecord; the number itself where we know none.
std::string format_name(int format);
std::string dtype_name(int api_number);

// "float32 NCHW [1,3,224,224], 602112 bytes".
std::string describe(const PortRecord& port);

}  // namespace omforge::om
