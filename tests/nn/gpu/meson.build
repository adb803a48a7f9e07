gpu_test_support = files('compare.c', 'graphs.c')
test_programs += [
  ['gpu-kernels', [files('kernels.c'), gpu_test_support], nn_dep],
  ['gpu-plans', [files('plans.c'), gpu_test_support], nn_dep],
]
