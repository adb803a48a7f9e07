image_sources = files('colour.c', 'format.c')

image_lib = static_library('gs-image', image_sources, dependencies: device_dep)
image_dep = declare_dependency(link_with: image_lib, dependencies: device_dep)
