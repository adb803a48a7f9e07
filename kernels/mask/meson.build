kernel_files += files('backdrop.cl', 'blocks.cl', 'common.cl', 'decode.cl', 'edge.cl', 'frame.cl',
  'fringe.cl', 'keep.cl', 'mosaic.cl', 'motion.cl', 'params.h', 'replace.cl', 'scores.cl')
