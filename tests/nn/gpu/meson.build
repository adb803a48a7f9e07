gpu_test_support = files('compare.c', 'graphs.c', 'transformers.c')
test_programs += [
  ['gpu-kernels', [files('kernels.c'), gpu_test_support], nn_dep],
  ['gpu-plans', [files('plans.c'), gpu_test_support], nn_dep],
  ['nn-rules', [files('rules.c', '../random-graph.c'), gpu_test_support], nn_dep],
]
