tool_programs += [['prompter', files('prompter.c'), harness_dep]]
