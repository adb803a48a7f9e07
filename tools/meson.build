command = executable('gpuseg',
  files(
    'cmd-bench.c',
    'cmd-devices.c',
    'cmd-infer.c',
    'cmd-inspect.c',
    'gpuseg.c',
    'session.c',
  ),
  dependencies: [nn_dep],
  install: true)
