kernel_files += files('backdrop.cl', 'common.cl', 'decode.cl', 'edge.cl', 'frame.cl', 'motion.cl',
  'params.h')
