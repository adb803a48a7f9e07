device_lib = static_library('gs-device', files('source.c'), embedded_kernels, dependencies: base_dep)
device_dep = declare_dependency(link_with: device_lib, dependencies: base_dep)
