kernel_files += files('arguments.h', 'coordinates.h', 'resize.cl', 'texel.cl', 'warp.cl')
image_kernels_inc = include_directories('.')
