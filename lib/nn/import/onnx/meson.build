nn_sources += files(
  'build.c',
  'einsum.c',
  'ops-attention.c',
  'ops-fused.c',
  'ops-layer.c',
  'ops-math.c',
  'ops-quantised.c',
  'ops-resize.c',
  'ops-shape.c',
  'ops-window.c',
  'parse.c',
)
nn_sources += custom_target('onnx-schema',
  input: 'schema.proto',
  output: ['schema.pb-c.c', 'schema.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'])
nn_deps += dependency('libprotobuf-c')
