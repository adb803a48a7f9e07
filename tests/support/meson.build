tests_inc = include_directories('..')

support_lib = static_library('gs-test-support', 'support.c',
  c_args: '-DGS_SOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  include_directories: tests_inc,
  dependencies: device_dep)
support_dep = declare_dependency(link_with: support_lib, include_directories: tests_inc,
  dependencies: device_dep)

shared_module('cuda-stand-in', 'cuda-stand-in.c', include_directories: lib_inc,
  dependencies: glib_dep)
