subdir('support')

# Each folder appends [name, sources, dependencies] rows. They become tests/test-NAME, which
# tests/runner.py runs, and tests/bench-NAME or tests/tool-NAME, which scripts call.
test_programs = []
bench_programs = []
tool_programs = []
# The mocks and models that those load.
test_aids = shims
subdir('base')
subdir('device')
subdir('image')
subdir('nn')
subdir('gst')
subdir('objects')
subdir('prompted')
subdir('faults')
subdir('fuzz')
subdir('install')
subdir('interop')
subdir('promises')
subdir('soak')
subdir('bench')
subdir('checkers')

needed = [plugin, command, introspection_data, python_package, test_aids]
foreach prefix, programs : {'test': test_programs, 'bench': bench_programs, 'tool': tool_programs}
  foreach program : programs
    needed += executable(prefix + '-' + program[0], program[1],
      dependencies: [support_dep, program[2]])
  endforeach
endforeach

# Meson puts the folders of a test's libraries on the loader's path, where the stand-in for libcuda
# would hide the real driver. So the test depends on them through a file.
built = custom_target('built', output: 'built', command: ['touch', '@OUTPUT@'], depends: needed)

# The runner schedules the cases and limits their time itself. Python is looked up as the test
# starts, since tools/setup.sh may make .venv after Meson has configured.
test_env = environment({'GPUSEG_BUILD': meson.project_build_root(), 'MALLOC_PERTURB_': '0'})
test_env.prepend('PATH', meson.project_source_root() / '.venv/bin')
test('all', find_program('env'),
  args: ['python3', files('runner.py')],
  env: test_env,
  depends: built,
  is_parallel: false,
  timeout: 0)
