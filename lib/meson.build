# Includes point one way: segment -> nn, mask -> image -> device -> base. Nothing here knows GStreamer.
lib_inc = include_directories('.')
subdir('base')
subdir('device')
subdir('image')
subdir('image/picture')
subdir('mask')
subdir('nn')
subdir('segment')
