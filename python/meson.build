# The Python package. Any build leaves it in python/gpuseg, for the tests; only pip's installs it.
is_wheel = get_option('wheel')
python_package = []
interpreter = import('python').find_installation(is_wheel ? '' : 'python3', required: is_wheel)
if not is_wheel and (meson.is_cross_build() or not interpreter.found()
    or interpreter.language_version().version_compare('< 3.10'))
  subdir_done()
endif
python_dep = interpreter.dependency(required: is_wheel)
if not python_dep.found() or not cc.has_header('Python.h', dependencies: python_dep, required: is_wheel)
  subdir_done()
endif

native_sources = files(
  'native/dlpack.c',
  'native/engine.c',
  'native/geometry.c',
  'native/lane.c',
  'native/module.c',
  'native/painter.c',
  'native/picture.c',
  'native/results.c',
  'native/settings.c',
  'native/snapshot.c',
)
worker_sources = files('worker/frames.c', 'worker/main.c', 'worker/serve.c')
package_dir = interpreter.get_install_dir(pure: false) / 'gpuseg'
subdir('gpuseg')
