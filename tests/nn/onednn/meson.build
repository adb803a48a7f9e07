test_programs += [['nn-cpu', files('operators.c', 'test-executor.c'), nn_dep]]
