run_deps = [dependency('gio-2.0'), dependency('gstreamer-pbutils-1.0'), dependency('gstreamer-tag-1.0')]
run_lib = static_library('gs-run',
  files(
    'cmd-run.c',
    'commands.c',
    'run/audio.c',
    'run/camera.c',
    'run/capture.c',
    'run/choice.c',
    'run/colours.c',
    'run/cut.c',
    'run/decoders.c',
    'run/encoders.c',
    'run/feed.c',
    'run/file.c',
    'run/folder.c',
    'run/guard.c',
    'run/input.c',
    'run/job.c',
    'run/kind.c',
    'run/live.c',
    'run/matroska.c',
    'run/metadata.c',
    'run/mp4.c',
    'run/numbered.c',
    'run/output.c',
    'run/play.c',
    'run/report.c',
    'run/request.c',
    'run/source.c',
    'run/stills.c',
    'run/streams.c',
    'run/subtitles.c',
    'run/values.c',
    'run/video.c',
  ),
  include_directories: [gst_inc, include_directories('.')],
  dependencies: [segment_dep, decoding_dep, gst_deps, run_deps])
run_dep = declare_dependency(link_with: run_lib, include_directories: include_directories('.'),
  dependencies: run_deps)
if get_option('wheel')
  subdir_done()
endif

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
    'cmd-selftest.c',
    'gpuseg.c',
    'inspect-modelinfo.c',
    'inspect-try.c',
    'session.c',
    'sheet.c',
  ),
  dependencies: [run_dep, segment_dep, gpuseg_dep, dependency('cairo'), dependency('libcurl'),
    dependency('libzip')],
  install: true,
  install_rpath: command_rpath)
install_man('gpuseg.1')
