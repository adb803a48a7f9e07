base_lib = static_library('gs-base',
  files('cache.c', 'error.c', 'shared.c', 'workers.c'),
  include_directories: lib_inc,
  dependencies: [glib_dep, m_dep])
base_dep = declare_dependency(link_with: base_lib, include_directories: lib_inc,
  dependencies: [glib_dep, m_dep])
