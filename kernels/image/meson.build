kernel_files += files('alpha.cl', 'arguments.h', 'coordinates.h', 'curves.h', 'gather.cl',
  'resize.cl', 'texel.cl', 'warp.cl')
image_kernels_inc = include_directories('.')
