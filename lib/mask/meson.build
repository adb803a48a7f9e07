mask_deps = [image_dep, declare_dependency(include_directories: kernels_inc)]

mask_isa_libs = []
foreach name, flags : isa_levels
  mask_isa_libs += static_library('gs-mask-' + name, files('host-compose.c', 'host-grid.c', 'host-reduce.c',
      'host-replace.c'),
    c_args: flags + ['-fno-trapping-math'],
    override_options: isa_options,
    dependencies: mask_deps)
endforeach

mask_lib = static_library('gs-mask', files('captions.c', 'edge.c', 'font.c', 'guide.c', 'orientation.c', 'palette.c',
    'matte.c', 'render.c', 'stages.c'),
  link_with: mask_isa_libs,
  dependencies: mask_deps)
mask_dep = declare_dependency(link_with: mask_lib, dependencies: mask_deps)
