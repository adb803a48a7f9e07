kernel_files += files('assign.cl', 'boxes.cl', 'captions.cl', 'flatten.cl', 'follow.cl',
  'merge.cl', 'params.h',
  'patches.cl', 'propose.cl', 'suppress.cl', 'track.cl')
