project('gst-gpuseg', 'c',
  version: '0.1.0',
  license: 'LGPL-2.1-or-later',
  meson_version: '>= 0.61',
  default_options: ['c_std=c11', 'buildtype=debugoptimized', 'warning_level=2'])

cc = meson.get_compiler('c')
python = find_program('python3')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_72',
  '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_72',
  '-DGS_VERSION="@0@"'.format(meson.project_version()),
  '-fvisibility=hidden',
  # GObject and vtable signatures are fixed, so unused parameters are the rule.
  '-Wno-unused-parameter',
  '-Wmissing-prototypes',
  language: 'c')

glib_dep = dependency('glib-2.0', version: '>= 2.72')
m_dep = cc.find_library('m')
root_inc = include_directories('.')

subdir('kernels')
subdir('lib')
# The Python package needs GStreamer only for videos.
has_gstreamer = dependency('gstreamer-video-1.0', required: not get_option('wheel')).found()
if has_gstreamer
  subdir('gst')
  subdir('tools')
endif
subdir('python')
if get_option('wheel')
  subdir_done()
endif
alias_target('product', plugin, command, introspection_data)
if get_option('tests')
  subdir('tests')
endif
