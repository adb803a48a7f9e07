# Includes point one way: image, nn -> device -> base. Nothing here knows GStreamer.
lib_inc = include_directories('.')
subdir('base')
subdir('device')
subdir('image')
subdir('image/mask')
subdir('nn')
