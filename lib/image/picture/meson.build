picture_deps = [image_dep, dependency('gdk-pixbuf-2.0')]
picture_lib = static_library('gs-picture',
  files('colour.c', 'jpeg.c', 'metadata.c', 'picture.c', 'png.c', 'tiff.c', 'webp.c'),
  dependencies: [picture_deps, dependency('lcms2'), dependency('libexif'), dependency('libjpeg'),
    dependency('libpng'), dependency('libtiff-4'), dependency('libwebp'), dependency('libwebpdemux')])
picture_dep = declare_dependency(link_with: picture_lib, dependencies: picture_deps)
