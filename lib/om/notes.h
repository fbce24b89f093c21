// The attributes by which the runtime learns of AIPP and gears. Passes put them on nodes as notes.
#pragma once

namespace omforge::om::notes {

// On the Data node of raw images, and on that of their settings.
inline constexpr auto aipp_mode = "_data_related_aipp_mode";
inline constexpr auto aipp_settings_mode = "dynamic_aipp_conf";  // the mode of the latter
inline constexpr auto aipp_partner = "_data_aipp_data_name_map";
inline constexpr auto aipp_key_prefix = "aipp.";  // these notes make up one nested attribute
inline constexpr auto aipp_inputs = "_aipp_inputs";
inline constexpr auto aipp_outputs = "_aipp_outputs";
inline constexpr auto buffer_dims = "input_dims";
inline constexpr auto shown_dims = "_shown_dims";  // of the pixels; ours
inline constexpr auto dynamic_aipp_dims = "_dynamic_aipp_input_dims";

// On a Data node: its dims, with -1 where the gears differ.
inline constexpr auto free_dims = "_mbatch_origin_input_dims";

// On the Data node that takes the choice of gear.
inline constexpr auto gear_choice = "_is_multi_batch_shape_data";

// On the Case that holds the gears.
inline constexpr auto gear_count = "_batch_num";
inline constexpr auto gear_kind = "mbatch_dynamic_type";
inline constexpr auto gear_input_order = "user_designate_shape_order";
inline constexpr auto gear_values = "_pred_value_{}";  // by the gear's number

// On NetOutput.
inline constexpr auto gear_output_dims = "_dynamic_output_dims";

// Of a model whose shapes vary. The first is ours: the bytes that its tensors take at their largest.
inline constexpr const char* memory_bound = "omforge_memory_bound";
inline constexpr const char* varies = "_graph_unknown_flag";
inline constexpr const char* partitioned = "_dynamic_shape_partitioned";

}  // namespace omforge::om::notes
