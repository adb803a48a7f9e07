base_deps = [glib_dep, m_dep, dependency('libcjson'), dependency('uchardet'), dependency('yaml-0.1')]
base_lib = static_library('gs-base',
  files(
    'cache.c',
    'cancel.c',
    'document.c',
    'error.c',
    'escape.c',
    'file.c',
    'isa.c',
    'json.c',
    'shared.c',
    'text.c',
    'trace.c',
    'workers.c',
  ),
  include_directories: lib_inc,
  dependencies: base_deps)
base_dep = declare_dependency(link_with: base_lib, include_directories: lib_inc,
  dependencies: base_deps)

# The builds of a SIMD template (see isa.h), as name : c_args. Make one static library for each.
isa_flags = {'baseline': ['-DGS_VECTOR_BYTES=16']}
if host_machine.cpu_family() == 'x86_64'
  avx2_flags = ['-mavx2', '-mfma', '-mf16c']
  isa_flags += {
    'avx2': ['-DGS_VECTOR_BYTES=32'] + avx2_flags,
    'avx512': ['-DGS_VECTOR_BYTES=64', '-mavx512f', '-mavx512vl', '-mavx512bw', '-mavx512dq']
      + avx2_flags,
  }
elif host_machine.cpu_family() == 'aarch64'
  isa_flags += {'neon': ['-DGS_VECTOR_BYTES=16', '-DGS_NEON']}
endif
isa_levels = {}
foreach name, flags : isa_flags
  # ISO C mode would keep the compiler from fusing multiplies with adds.
  isa_levels += {name: flags + ['-DGS_ISA_SUFFIX=_' + name, '-ffp-contract=fast', '-fno-math-errno']}
endforeach

# For templates that need the vectoriser. With a sanitizer, that takes ten times as long to compile.
isa_options = get_option('b_sanitize') == 'none' ? ['optimization=3'] : []
