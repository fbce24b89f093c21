"""The fuzzer's seeds for command lines and text files. All suit the sample classifier."""

SHAPE = "--input_shape=image:1,3,32,32"

OPTIONS = [
    f"{SHAPE} --output_type=FP16 --input_fp16_nodes=image --is_input_adjust_hw_layout=true",
    f"{SHAPE} --precision_mode=allow_mix_precision --enable_small_channel=1 --is_weight_clip=0",
    f"{SHAPE} --out_nodes='pool:0;logits:0' --output_type=pool:0:FP32",
    f"{SHAPE} --out_nodes=pool:0 --is_output_adjust_hw_layout=true",
    f"{SHAPE} --optimization_switch=SwishFusionPass:off --oo_level=O1 --emit=air",
    f"{SHAPE} --external_weight=2 --topo_sorting_mode=1 --disable_reuse_memory=1 --display_model_info=1",
    f"{SHAPE} --aicore_num='1|2' --multi_stream_parallel_mode=LoadBalance:4 --save_original_model=true",
    f"{SHAPE} --mode=3",
    "--input_shape=image:-1,3,32,32 --dynamic_batch_size=1,2",
    "--input_shape=image:1,3,-1,-1 --dynamic_image_size='32,32;16,16'",
    "--input_shape=image:-1,3,-1,32 --dynamic_dims='1,32;2,16' --input_format=ND",
    "--input_shape=image:1~4,3,16~32,-1 --kernels=none",
    "--input_shape=image:-1,3,32,32 --kernels=none --input_hint_shape=0:[1,3,32,32]",
    "--input_shape_range=image:[1~4,3,32,32] --kernels=none",
]

AIPP = """aipp_op {
  aipp_mode: static
  input_format: YUV420SP_U8
  src_image_size_w: 40 src_image_size_h: 36
  crop: true load_start_pos_w: 2 load_start_pos_h: 2 crop_size_w: 30 crop_size_h: 32
  padding: true left_padding_size: 1 right_padding_size: 1
  csc_switch: true matrix_r0c0: 256 matrix_r1c1: -88 input_bias_1: 128
  mean_chn_0: 104 var_reci_chn_0: 0.017
}
"""
SINGLE_OP = """[{"op": "SoftmaxV2", "name": "soft",
  "input_desc": [{"format": "ND", "shape": [2, 3], "type": "float16"}],
  "output_desc": [{"format": "ND", "shape": [2, 3], "type": "float16"}],
  "attr": [{"name": "axes", "type": "list_int", "value": [1]}]}]
"""
FLOW = """{"graph": {"depth": 8, "enqueue_policy": "OVERWRITE"},
 "nodes": {"pool": {"_flow_attr": true, "_flow_attr_depth": 4, "outputs": {"0": {"depth": 2}}}}}
"""
JOBS = """# two jobs
atc --model=a.onnx --framework=5 --output=a \\
  --input_shape="x:1,3;y:2"
--model 'b c.pb' --framework=3 --output=b --depfile=b.d
"""
TYPES = """residual::InputDtype:float32,float32,OutputDtype:float32
OpType::Relu:InputDtype:float16,OutputDtype:float16
"""

# For each flag that takes a text file: the other flags that it needs, and such a file.
CONFIGS = {
    "insert_op_conf": (SHAPE, AIPP),
    "singleop": ("", SINGLE_OP),
    "flow_attrs": (SHAPE, FLOW),
    "batch": ("", JOBS),
    "customize_dtypes": (SHAPE, TYPES),
    "keep_dtype": (SHAPE, "stem\nOpType::Softmax\n"),
    "fusion_switch_file": (SHAPE, '{"Switch": {"GraphFusion": {"ALL": "off"}, "UBFusion": {"ALL": "on"}}}'),
    "modify_mixlist": (
        f"{SHAPE} --precision_mode_v2=mixed_float16",
        '{"black-list": {"to-remove": ["ReduceMeanD"]}, "white-list": {"to-add": ["Add"]}}',
    ),
    "raw_ge_options": (SHAPE, '{"compile options": {"graph": {"ge.outputDatatype": "FP16"}}}'),
}
