cuda_calls_source = files('calls.c')

# The stand-in under the driver's own name, where libgstcuda and the NVMM mock find it too.
test_aids += shared_library('cuda', stand_in_sources, 'others.c',
  soversion: '1',
  c_args: '-DALLOWS_DEFAULT_STREAM=1',
  link_args: '-Wl,-Bsymbolic',
  include_directories: [lib_inc, tests_inc],
  dependencies: glib_dep)
