nn_sources = files(
  'exec/arena.c',
  'exec/plan.c',
  'exec/reference/executor.c',
  'exec/reference/operators.c',
  'ir/builder.c',
  'ir/graph.c',
  'ir/infer.c',
  'ir/node.c',
  'ir/print.c',
  'ir/resize.c',
  'ir/shape.c',
  'passes/fold.c',
  'passes/fuse.c',
  'passes/idioms.c',
  'passes/layout.c',
  'passes/passes.c',
  'passes/ranges.c',
  'passes/rewrite.c',
  'passes/share.c',
  'passes/simplify.c',
)
nn_deps = [device_dep]
nn_args = []
subdir('exec/gpu')
subdir('exec/onednn')

nn_lib = static_library('gs-nn', nn_sources, c_args: nn_args, dependencies: nn_deps)
nn_dep = declare_dependency(link_with: nn_lib, dependencies: nn_deps)
