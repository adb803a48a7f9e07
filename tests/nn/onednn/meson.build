test_programs += [['nn-cpu', files('operators.c', 'test-executor.c'), nn_dep]]
bench_programs += [['nn-paced', files('bench-paced.c'), nn_dep]]
