onednn_test_dep = declare_dependency(dependencies: nn_dep,
  link_with: static_library('gs-test-onednn', 'operators.c', 'runner.c', dependencies: nn_dep))

# Part of a program, or preloaded, it takes the place of oneDNN's engine for Intel GPUs.
onednn_mock_dep = declare_dependency(sources: 'gpu-engine-mock.c', link_args: '-rdynamic',
  dependencies: [glib_dep, opencl_dep, dl_dep, cc.find_library('dnnl')])
shared_module('gpuseg-onednn-mock', dependencies: onednn_mock_dep)

test_programs += [
  ['nn-cpu', files('test-executor.c'), onednn_test_dep],
  ['nn-onednn-gpu', files('test-gpu-engine.c'), [onednn_mock_dep, onednn_test_dep]],
]
bench_programs += [['nn-paced', files('bench-paced.c'), segment_dep]]
