wrap_args = []
foreach backend : ['cpu', 'cuda', 'opencl']
  wrap_args += '-Wl,--wrap=gs_@0@_ops'.format(backend)
endforeach
wrapper_dep = declare_dependency(sources: files('wrapper.c'), link_args: wrap_args)

test_programs += [['faults', files('faults.c', 'play.c'), [harness_dep, wrapper_dep]]]
