gst_deps = []
foreach name : ['gstreamer-1.0', 'gstreamer-allocators-1.0', 'gstreamer-base-1.0', 'gstreamer-video-1.0']
  gst_deps += dependency(name, version: '>= 1.20')
endforeach
gst_private_deps = [gst_deps, segment_dep]
analytics_dep = dependency('gstreamer-analytics-1.0', version: '>= 1.24', required: get_option('analytics'))
if analytics_dep.found()
  gst_private_deps += [analytics_dep, declare_dependency(compile_args: '-DGS_HAVE_ANALYTICS')]
endif
gst_inc = include_directories('.')

# The command has a copy of its own, since the library does not export it.
decoding_dep = declare_dependency(
  link_with: static_library('gs-decoding', 'colour-labels.c', 'decoding.c',
    dependencies: gst_deps))
gst_private_deps += decoding_dep

gst_sources = files(
  'core/alarm.c',
  'core/caps.c',
  'core/colorimetry.c',
  'core/context.c',
  'core/element/base-negotiate.c',
  'core/element/base-qos.c',
  'core/element/base-stream.c',
  'core/element/base.c',
  'core/element/delivery.c',
  'core/element/pacer.c',
  'core/foreign/bridge.c',
  'core/foreign/foreign-context.c',
  'core/foreign/foreign.c',
  'core/memory/access.c',
  'core/memory/block.c',
  'core/memory/frames.c',
  'core/memory/layout.c',
  'core/memory/memory.c',
  'core/memory/pool.c',
  'core/meta/mask-meta.c',
  'core/meta/objects-meta.c',
  'core/meta/placed-meta.c',
  'register.c',
)
subdir('elements')
subdir('interop')

# Tests link this, to see inside.
gst_static = static_library('gs-gst', gst_sources, dependencies: gst_private_deps)
gst_static_dep = declare_dependency(link_with: gst_static, include_directories: gst_inc,
  dependencies: gst_private_deps)

if get_option('wheel')
  subdir_done()
endif

gpuseg_lib = shared_library('gstgpuseg-1.0',
  link_whole: gst_static,
  dependencies: gst_private_deps,
  version: meson.project_version(),
  install: true)
subdir('gpuseg')
gpuseg_dep = declare_dependency(link_with: gpuseg_lib, include_directories: [gst_inc, root_inc],
  dependencies: gst_deps)

plugin_source = files('plugin.c')
subdir('plugin')
