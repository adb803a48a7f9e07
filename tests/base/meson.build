test_programs += [['base', files('base.c'), []], ['base-text', files('text.c'), []]]
