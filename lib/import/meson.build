sources += files(
  'inputs.cpp',
  'onnx/import.cpp',
  'onnx/math.cpp',
  'onnx/network.cpp',
  'onnx/node.cpp',
  'onnx/resize.cpp',
  'onnx/shape.cpp',
  'onnx/tensors.cpp',
  'onnx/window.cpp',
  'onnx/wire.cpp',
)
