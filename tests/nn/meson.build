test_programs += [
  ['nn-compiler', files('random-graph.c', 'test-compiler.c'), nn_dep],
  ['nn-batch', files('random-graph.c', 'test-batch.c'), segment_dep],
  ['nn-top-k', files('test-top-k.c'), nn_dep],
]
subdir('cpu')
subdir('gpu')
