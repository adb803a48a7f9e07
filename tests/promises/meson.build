cards_lib = static_library('gs-test-cards', 'card-source.c', 'card.c', 'census.c', 'watch.c',
  dependencies: harness_dep)
cards_dep = declare_dependency(link_with: cards_lib, dependencies: harness_dep)

# The calls that steady.c counts.
wrapped = []
foreach name : ['dnnl_primitive_create', 'gs_buffer_free', 'gs_buffer_new', 'gs_buffer_new_pinned',
                'gs_plan_new', 'gs_program_acquire', 'gs_queue_finish', 'gs_queue_new']
  wrapped += '-Wl,--wrap=' + name
endforeach

test_programs += [
  ['steady', files('steady.c'),
    [cards_dep, dependency('gstreamer-check-1.0'), declare_dependency(link_args: wrapped)]],
  ['waiting', files('waiting.c', '../support/gate.c'), [cards_dep, opencl_dep, dl_dep]],
]
test_programs += [['capture', files('capture.c'), cards_dep]]
foreach name : ['allocation', 'contexts', 'events', 'stopping']
  test_programs += [[name, files(name + '.c'), cards_dep]]
endforeach
