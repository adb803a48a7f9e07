tests_inc = include_directories('..')

support_lib = static_library('gs-test-support', 'support.c',
  c_args: '-DGS_SOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  include_directories: tests_inc,
  dependencies: device_dep)
support_dep = declare_dependency(link_with: support_lib, include_directories: tests_inc,
  dependencies: device_dep)

stand_in_sources = files('cuda-stand-in.c', 'cuda-stand-in-capture.c', 'cuda-stand-in-memory.c',
  'cuda-stand-in-work.c', 'order.c')
shims = [shared_module('cuda-stand-in', stand_in_sources,
  # Its calls to itself must not reach a real driver that the process has loaded too.
  link_args: '-Wl,-Bsymbolic',
  include_directories: [lib_inc, tests_inc],
  dependencies: glib_dep)]
if cc.has_header('CL/cl_layer.h', dependencies: opencl_dep)
  shims += shared_module('opencl-layer', 'opencl-layer.c', 'order.c',
    include_directories: tests_inc,
    dependencies: [glib_dep, opencl_dep.partial_dependency(compile_args: true)])
endif
