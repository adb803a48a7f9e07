cpu_test_dep = declare_dependency(dependencies: nn_dep, include_directories: '.',
  link_with: static_library('gs-test-nn-cpu', 'instance.c', 'operators.c', dependencies: nn_dep))

test_programs += [['nn-cpu', files('test-executor.c'), cpu_test_dep]]
bench_programs += [['nn-paced', files('bench-paced.c'), segment_dep]]
subdir('onednn')
