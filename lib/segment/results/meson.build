# The loops that draw masks vectorise only at -O3, and only where comparing floats cannot trap.
results_lib = static_library('gs-results',
  files('coco.c', 'legend.c', 'line.c', 'patch.c', 'results.c', 'silhouette.c', 'viewport.c'),
  c_args: '-fno-trapping-math',
  override_options: isa_options,
  dependencies: segment_deps)
