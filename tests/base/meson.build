test_programs += [['base', files('base.c'), []]]
