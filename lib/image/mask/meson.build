mask_deps = [image_dep, dependency('gdk-pixbuf-2.0'), declare_dependency(include_directories: kernels_inc)]

mask_isa_libs = []
foreach name, flags : isa_levels
  mask_isa_libs += static_library('gs-mask-' + name, files('host-frame.c', 'host-grid.c'),
    c_args: flags + ['-fno-trapping-math'],
    override_options: isa_options,
    dependencies: mask_deps)
endforeach

picture_lib = static_library('gs-picture',
  files('picture.c', 'picture-colour.c', 'picture-jpeg.c', 'picture-metadata.c', 'picture-png.c'),
  dependencies: [mask_deps, dependency('lcms2'), dependency('libexif'), dependency('libjpeg'),
    dependency('libpng')])

mask_lib = static_library('gs-mask', files('captions.c', 'font.c', 'guide.c', 'orientation.c', 'palette.c',
    'matte.c', 'render.c', 'stages.c'),
  link_with: [mask_isa_libs, picture_lib],
  dependencies: mask_deps)
mask_dep = declare_dependency(link_with: mask_lib, dependencies: mask_deps)
