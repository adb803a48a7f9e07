harness_deps = [support_dep, gst_static_dep, dependency('gstreamer-app-1.0')]
harness_lib = static_library('gs-test-harness', 'harness.c', 'samples.c', 'toys.c', dependencies: harness_deps)
harness_dep = declare_dependency(link_with: harness_lib, dependencies: harness_deps)
test_programs += [
  ['geometry', files('geometry.c'), harness_dep],
  ['geometry-caps', files('geometry-caps.c'), [harness_dep, dependency('gstreamer-controller-1.0')]],
]
tool_programs += [['image-judge', files('geometry-judge.c'), harness_dep]]

toy_files = []
foreach name : ['colours', 'decimals', 'green', 'level', 'nan', 'quadrants', 'red', 'red-pooled',
    'unknown']
  toy_files += 'toy-' + name + '.onnx'
endforeach
test_aids += custom_target('toy-models',
  output: toy_files,
  command: [python, files('toy_models.py'), '@OUTDIR@'],
  build_by_default: true)

foreach name : ['analytics', 'colorimetry', 'core', 'placed-meta', 'random-caps', 'segment-element',
    'segment-hiding', 'segment-picture']
  test_programs += [[name, files(name + '.c'), harness_dep]]
endforeach

# What gpuseg run's tests put on the plugin path.
test_aids += shared_module('gstmockdevices', 'mock-devices.c', dependencies: gst_deps)
