# Ubuntu 22.04 has Python 3.10, and a Meson without limited_api.
python_package += shared_module('_native', native_sources,
  name_prefix: '',
  name_suffix: 'abi3.so',
  c_args: '-DPy_LIMITED_API=0x030A0000',
  dependencies: [segment_dep, python_dep.partial_dependency(compile_args: true, includes: true)],
  install: is_wheel,
  install_dir: package_dir)
if has_gstreamer
  python_package += executable('gpuseg-worker', worker_sources,
    dependencies: [run_dep, gst_static_dep],
    install: is_wheel,
    install_dir: package_dir)
endif

foreach name : [
  '__init__.py',
  '_background.py',
  '_canvases.py',
  '_device.py',
  '_fetch.py',
  '_fleet_folder.py',
  '_fleet_job.py',
  '_geometry.py',
  '_native.pyi',
  '_pictures.py',
  '_properties.py',
  '_result.py',
  '_segmenter.py',
  '_video.py',
  'fleet.py',
  'py.typed',
]
  python_package += custom_target(input: name, output: name, command: ['cp', '@INPUT@', '@OUTPUT@'],
    build_by_default: true,
    install: is_wheel,
    install_dir: package_dir)
endforeach
