wrap_args = []
foreach backend : ['cpu', 'cuda', 'opencl']
  wrap_args += '-Wl,--wrap=gs_@0@_ops'.format(backend)
endforeach
wrapper_dep = declare_dependency(sources: files('wrapper.c'), link_args: wrap_args)

test_programs += [['faults', files('faults.c', 'play.c'), [harness_dep, wrapper_dep]]]
test_programs += [['hang', files('hang.c', '../support/gate.c'), [harness_dep, opencl_dep, dl_dep]]]
test_programs += [['pace', files('pace.c', 'load.c'), [harness_dep, wrapper_dep]]]
tool_programs += [['leave', files('leave.c'), gst_deps]]
bench_programs += [['load', files('../bench/load.c', 'load.c'), harness_dep]]
