# What other programs build against: the headers, the pkg-config file and the introspection data.
public_headers = files('../core/gpuseg.h')

install_headers(public_headers, subdir: 'gstreamer-1.0/gst/gpuseg')
# These copies make <gst/gpuseg/gpuseg.h> resolve within the build too.
foreach header : public_headers
  configure_file(input: header, output: '@PLAINNAME@', copy: true)
endforeach

# Given the library's target instead of its flags, Meson would list every private dependency.
import('pkgconfig').generate(
  name: 'GStreamer gpuseg',
  description: 'The context, device memory and metas of the gpuseg elements',
  filebase: 'gstreamer-gpuseg-1.0',
  subdirs: 'gstreamer-1.0',
  requires: ['gstreamer-1.0 >= 1.20', 'gstreamer-video-1.0 >= 1.20'],
  libraries: ['-L${libdir}', '-lgstgpuseg-1.0'],
  variables: 'pluginsdir=${libdir}/gstreamer-1.0')

# The scanner runs a program that it links to the library.
can_scan = not meson.is_cross_build() and get_option('b_sanitize') == 'none'
introspection = get_option('introspection').disable_auto_if(not can_scan)
introspection_data = []
if (find_program('g-ir-scanner', required: introspection).found()
    and dependency('gobject-introspection-1.0', required: introspection).found())
  introspection_data = import('gnome').generate_gir(gpuseg_lib,
    sources: public_headers,
    namespace: 'GstGpuseg',
    nsversion: '1.0',
    identifier_prefix: 'GstGpuseg',
    symbol_prefix: 'gst_gpuseg',
    header: 'gst/gpuseg/gpuseg.h',
    export_packages: 'gstreamer-gpuseg-1.0',
    includes: ['Gst-1.0', 'GstVideo-1.0'],
    dependencies: gst_deps,
    extra_args: '--quiet',
    install: true)
endif
