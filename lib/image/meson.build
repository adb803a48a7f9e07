image_sources = files(
  'colour.c',
  'format.c',
  'frame.c',
  'grey-warp.c',
  'light.c',
  'mapping.c',
  'matrix.c',
  'methods.c',
  'pass.c',
  'points.c',
  'reference.c',
  'scheme.c',
  'taps.c',
  'transform.c',
  'cpu/pass.c',
  'cpu/sampler.c',
  'gpu/gpu.c',
  'gpu/resize.c',
  'gpu/warp.c',
  'lens/calibration.c',
  'lens/dialects.c',
)

# The templates' loops vectorise only at -O3, and only where comparing floats cannot trap.
image_simd_libs = []
foreach name, flags : isa_levels
  image_simd_libs += static_library('gs-image-' + name,
    files('cpu/alpha.c', 'cpu/light.c', 'cpu/resize.c', 'cpu/store.c', 'cpu/warp.c'),
    c_args: flags + ['-fno-trapping-math'],
    override_options: isa_options,
    include_directories: image_kernels_inc,
    dependencies: device_dep)
endforeach

image_deps = [device_dep, dependency('gobject-2.0')]
image_lib = static_library('gs-image', image_sources,
  include_directories: image_kernels_inc,
  link_with: image_simd_libs,
  dependencies: [image_deps])
image_dep = declare_dependency(link_with: image_lib, dependencies: image_deps)
