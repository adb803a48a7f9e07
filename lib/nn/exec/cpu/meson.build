nn_sources += files(
  'bands.c',
  'executor.c',
  'fuse.c',
  'layers/attention.c',
  'layers/axis.c',
  'layers/block.c',
  'layers/conv.c',
  'layers/elementwise.c',
  'layers/integer.c',
  'layers/map.c',
  'layers/matmul.c',
  'layers/move.c',
  'layers/spatial.c',
  'layers/table.c',
  'layers/top-k.c',
  'layers/winograd.c',
  'lower.c',
  'onednn/compat.c',
  'onednn/describe.c',
  'onednn/dnnl.c',
  'onednn/gpu.c',
  'onednn/offload.c',
  'onednn/primitive.c',
  'order.c',
  'program.c',
  'reorder.c',
  'sweeps.c',
)

# Tracking variables through the unrolled tiles would double the time to compile them.
cpu_kernel_args = get_option('b_sanitize') == 'none' ? ['-g1'] : ['-DGS_SANITIZED']
byte_product_flags = {
  'avx2': ['-mavxvnni'],
  'avx512': ['-mavx512vnni'],
  'neon': ['-march=armv8.2-a+dotprod'],
}
cpu_kernel_libs = []
foreach name, flags : isa_levels
  cpu_kernel_libs += static_library('gs-nn-' + name,
    files('simd/attention.c', 'simd/axis.c', 'simd/dense.c', 'simd/depthwise.c', 'simd/flat.c',
      'simd/integer.c', 'simd/spatial.c', 'simd/winograd.c'),
    c_args: flags + cpu_kernel_args,
    dependencies: base_dep)
  cpu_kernel_libs += static_library('gs-nn-bytes-' + name, files('simd/integer.c'),
    c_args: flags + cpu_kernel_args + ['-DGS_BYTES'] + byte_product_flags.get(name, []),
    dependencies: base_dep)
endforeach

# oneDNN has no pkg-config file.
nn_deps += [
  declare_dependency(link_with: cpu_kernel_libs),
  cc.find_library('dnnl', has_headers: 'dnnl.h'),
  cc.find_library('dl', required: false),
]
