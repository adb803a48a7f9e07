test_programs += [['objects-meta', files('meta.c', '../support/gate.c'), [harness_dep, opencl_dep, dl_dep]]]
tool_programs += [['follow', files('follow.c'), mask_dep]]
test_programs += [['objects-changes', files('changes.c'), harness_dep]]
