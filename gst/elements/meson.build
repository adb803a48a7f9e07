gst_sources += files(
  'geometry.c',
  'gpuresize.c',
  'gpusegment.c',
  'gpusegresults.c',
  'gpuwarp.c',
  'segment/metas.c',
  'segment/tags.c',
  'segment/properties.c',
  'segment/reporter.c',
  'segment/sightings.c',
  'upright.c',
)
