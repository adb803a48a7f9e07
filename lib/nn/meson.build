nn_sources = []
nn_deps = [device_dep]
nn_args = []
subdir('exec/gpu')
subdir('exec/onednn')

nn_dep = declare_dependency(dependencies: nn_deps)
