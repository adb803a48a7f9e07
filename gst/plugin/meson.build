# The plugin gets a build folder to itself, since GStreamer tries every library on its plugin path.
plugin = shared_module('gstgpuseg', plugin_source,
  dependencies: gpuseg_dep,
  install: true,
  install_rpath: '$ORIGIN/..',
  install_dir: get_option('libdir') / 'gstreamer-1.0')
