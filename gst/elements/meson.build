gst_sources += files('methods.c')
