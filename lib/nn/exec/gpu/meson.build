nn_sources += files(
  'executor.c',
  'expression.c',
  'fusion.c',
  'kernel.c',
  'lower.c',
  'movement.c',
  'precision.c',
  'product.c',
  'runner.c',
  'schedule.c',
  'target.c',
  'tiling.c',
  'weights.c',
  'writer.c')
nn_args += '-DGS_HAVE_GPU_EXECUTOR'
