# Part of a program, or preloaded, it takes the place of oneDNN's runtime for Intel GPUs.
onednn_mock_dep = declare_dependency(sources: 'intel-gpu-mock.c', link_args: '-rdynamic',
  dependencies: [glib_dep, opencl_dep, dl_dep, cc.find_library('dnnl')])
test_aids += shared_module('gpuseg-onednn-mock', dependencies: onednn_mock_dep)

test_programs += [['nn-onednn-gpu', files('test-intel-gpu.c'), [onednn_mock_dep, cpu_test_dep]]]
