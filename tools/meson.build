command = executable('gpuseg',
  files(
    'cmd-bench.c',
    'cmd-devices.c',
    'cmd-fetch.c',
    'cmd-infer.c',
    'cmd-inspect.c',
    'cmd-run.c',
    'gpuseg.c',
    'run-pipeline.c',
    'session.c',
  ),
  dependencies: [nn_dep, mask_dep, gpuseg_dep, dependency('libcurl'), dependency('libzip')],
  install: true)
