subdir('driver')

interop_lib = static_library('gs-test-interop', 'fixture.c', cuda_calls_source, dependencies: harness_dep)
interop_dep = declare_dependency(link_with: interop_lib, dependencies: harness_dep)
test_programs += [['access', files('access.c'), interop_dep]]
if have_cuda_memory
  test_programs += [['cuda-memory', files('cuda-memory.c'), interop_dep]]
endif

subdir('nvmm')
test_programs += [['nvmm', files('nvmm.c'), [nvmm_mock_dep, interop_dep]]]
