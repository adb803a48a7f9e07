subdir('support')

# Each folder appends [name, sources, dependencies] rows. They become tests/test-NAME, which
# tests/runner.py runs, and tests/bench-NAME or tests/tool-NAME, which scripts call.
test_programs = []
bench_programs = []
tool_programs = []
subdir('base')
subdir('device')
subdir('image')
subdir('nn')
subdir('gst')
subdir('objects')
subdir('faults')
subdir('fuzz')
subdir('install')
subdir('interop')
subdir('promises')
subdir('soak')
subdir('bench')
subdir('checkers')

foreach prefix, programs : {'test': test_programs, 'bench': bench_programs, 'tool': tool_programs}
  foreach program : programs
    executable(prefix + '-' + program[0], program[1], dependencies: [support_dep, program[2]])
  endforeach
endforeach
