nn_sources = files(
  'eval/constants.c',
  'eval/operators.c',
  'exec/arena.c',
  'exec/plan.c',
  'exec/reference/executor.c',
  'import/cut.c',
  'import/import.c',
  'import/lower-math.c',
  'import/lower-move.c',
  'import/lower-sample.c',
  'import/raw.c',
  'import/safetensors.c',
  'import/tflite/flat.c',
  'import/tflite/metadata.c',
  'import/tflite/ops-math.c',
  'import/tflite/ops-shape.c',
  'import/tflite/tflite.c',
  'ir/builder.c',
  'ir/graph.c',
  'ir/infer.c',
  'ir/levels.c',
  'ir/node.c',
  'ir/print.c',
  'ir/resize.c',
  'ir/shape.c',
  'ir/traits.c',
  'ir/view.c',
  'passes/attention.c',
  'passes/batch.c',
  'passes/fold.c',
  'passes/fuse.c',
  'passes/idioms.c',
  'passes/layout.c',
  'passes/linear.c',
  'passes/moves.c',
  'passes/passes.c',
  'passes/ranges.c',
  'passes/rewrite.c',
  'passes/share.c',
  'passes/simplify.c',
)
nn_deps = [device_dep, declare_dependency(include_directories: kernels_inc), dependency('zlib')]
subdir('import/onnx')
subdir('exec/gpu')
subdir('exec/cpu')

nn_lib = static_library('gs-nn', nn_sources, dependencies: nn_deps)
nn_dep = declare_dependency(link_with: nn_lib, dependencies: nn_deps)
