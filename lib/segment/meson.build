segment_sources = files(
  'background.c',
  'classes.c',
  'decode/decoders.c',
  'decode/dense.c',
  'input.c',
  'loader.c',
  'notices.c',
  'objects/detector.c',
  'objects/objects.c',
  'objects/tracker.c',
  'runner.c',
  'segmenter.c',
  'settings.c',
  'switcher.c',
  'views.c',
)
segment_deps = [mask_dep, nn_dep]
segment_lib = static_library('gs-segment', segment_sources, dependencies: segment_deps)
segment_dep = declare_dependency(link_with: segment_lib, dependencies: segment_deps)
