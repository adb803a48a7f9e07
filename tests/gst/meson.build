harness_deps = [support_dep, gst_static_dep, dependency('gstreamer-app-1.0')]
harness_lib = static_library('gs-test-harness', 'harness.c', 'samples.c', dependencies: harness_deps)
harness_dep = declare_dependency(link_with: harness_lib, dependencies: harness_deps)
test_programs += [
  ['geometry', files('geometry.c'), harness_dep],
  ['geometry-caps', files('geometry-caps.c'), [harness_dep, dependency('gstreamer-controller-1.0')]],
]
tool_programs += [['image-judge', files('geometry-judge.c'), harness_dep]]
