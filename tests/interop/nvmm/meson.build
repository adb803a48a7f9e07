# Under NVIDIA's name for it, so that once it is loaded the product's dlopen() finds it.
test_aids += shared_module('gstjetsonmock', 'converter.c', 'decoder.c', 'elements.c', 'frames.c', 'surfaces.c',
  cuda_calls_source,
  link_args: '-Wl,-soname,libnvbufsurface.so.1.0.0',
  include_directories: [lib_inc, tests_inc],
  dependencies: [gst_deps, dl_dep])

# The product's NVMM code, built against the mock's header. Linked whole, its list of kinds takes
# the place of the library's.
nvmm_mock_lib = static_library('gs-test-nvmm', nvmm_sources, interop_kinds_source,
  c_args: ['-DGS_HAVE_NVMM', '-DGS_HAVE_NVBUF_UYVY_2020'],
  dependencies: gst_static_dep.partial_dependency(compile_args: true, includes: true))
nvmm_mock_dep = declare_dependency(link_whole: nvmm_mock_lib, dependencies: gst_static_dep)

test_aids += shared_module('gstgpuseg', plugin_source, link_args: '-Wl,-Bsymbolic', dependencies: nvmm_mock_dep)
