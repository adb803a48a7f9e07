nn_dep = declare_dependency(dependencies: device_dep)
