kernel_files += files('backdrop.cl', 'common.cl', 'decode.cl', 'edge.cl', 'frame.cl', 'keep.cl',
  'mosaic.cl', 'motion.cl', 'params.h', 'scores.cl')
