# Includes point one way: segment -> mask -> image, nn -> device -> base. Nothing here knows GStreamer.
lib_inc = include_directories('.')
subdir('base')
subdir('device')
subdir('image')
subdir('image/mask')
subdir('nn')
subdir('segment')
