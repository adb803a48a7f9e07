command = executable('gpuseg',
  files(
    'cmd-devices.c',
    'gpuseg.c',
  ),
  dependencies: [nn_dep],
  install: true)
