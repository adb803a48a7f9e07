custom_target('toy-quadrants',
  output: 'toy-quadrants.onnx',
  command: [python, '-B', files('quadrants.py'), '@OUTPUT@'],
  env: {'PYTHONPATH': meson.project_source_root() / 'tests'},
  build_by_default: true)

test_programs += [['objects-meta', files('meta.c', '../support/gate.c'), [harness_dep, opencl_dep, dl_dep]]]
