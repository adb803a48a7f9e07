# The command finds the library under any prefix, also before ldconfig has run.
command_rpath = get_option('prefix') / get_option('libdir')
if get_option('bindir') == 'bin' and not get_option('libdir').startswith('/')
  command_rpath = '$ORIGIN/..' / get_option('libdir')
endif

command = executable('gpuseg',
  files(
    'cmd-bench.c',
    'cmd-devices.c',
    'cmd-fetch.c',
    'cmd-infer.c',
    'cmd-inspect.c',
    'cmd-run.c',
    'cmd-selftest.c',
    'gpuseg.c',
    'inspect-modelinfo.c',
    'inspect-try.c',
    'run-audio.c',
    'run-cut.c',
    'run-decoders.c',
    'run-file.c',
    'run-folder.c',
    'run-guard.c',
    'run-input.c',
    'run-job.c',
    'run-kind.c',
    'run-metadata.c',
    'run-mp4.c',
    'run-output.c',
    'run-play.c',
    'run-request.c',
    'run-stills.c',
    'run-streams.c',
    'run-subtitles.c',
    'run-video.c',
    'session.c',
    'sheet.c',
  ),
  dependencies: [segment_dep, gpuseg_dep, dependency('cairo'), dependency('libcurl'), dependency('libzip'),
    dependency('gstreamer-pbutils-1.0'), dependency('gstreamer-tag-1.0')],
  install: true,
  install_rpath: command_rpath)
install_man('gpuseg.1')
