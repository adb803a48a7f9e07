opencl_dep = dependency('OpenCL')
dl_dep = cc.find_library('dl', required: false)

device_lib = static_library('gs-device',
  files(
    'buffers.c',
    'counters.c',
    'cpu/cpu.c',
    'cuda/cuda.c',
    'cuda/driver.c',
    'cuda/foreign.c',
    'cuda/graph.c',
    'cuda/nvrtc.c',
    'cuda/stream.c',
    'cuda/timing.c',
    'device.c',
    'event.c',
    'exit.c',
    'opencl/discover.c',
    'opencl/opencl.c',
    'opencl/status.c',
    'program.c',
    'queue.c',
    'source.c',
    'timeline.c',
  ),
  embedded_kernels,
  dependencies: [base_dep, opencl_dep, dl_dep])
device_dep = declare_dependency(link_with: device_lib, dependencies: base_dep)
