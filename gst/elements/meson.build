gst_sources += files('methods.c')
gst_sources += files('geometry.c', 'gpuresize.c', 'gpuwarp.c')
gst_sources += files(
  'gpusegment.c',
  'segment/background.c',
  'segment/engine.c',
  'segment/inference.c',
  'segment/loader.c',
  'segment/reporter.c',
  'segment/settings.c',
)
