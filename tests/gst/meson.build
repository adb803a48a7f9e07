harness_deps = [support_dep, gst_static_dep, dependency('gstreamer-app-1.0')]
harness_lib = static_library('gs-test-harness', 'harness.c', 'samples.c', dependencies: harness_deps)
harness_dep = declare_dependency(link_with: harness_lib, dependencies: harness_deps)
