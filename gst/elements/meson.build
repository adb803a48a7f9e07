gst_sources += files('methods.c')
gst_sources += files('geometry.c', 'gpuresize.c', 'gpuwarp.c')
