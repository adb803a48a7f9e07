test_programs += [['threads', files('threads.c'), harness_dep]]
foreach name : ['canary', 'play-as-gpu']
  tool_programs += [[name, files(name + '.c'), harness_dep]]
endforeach

if get_option('b_sanitize') == 'thread'
  support_dep = [support_dep, declare_dependency(sources: files('glib-sync.c'),
    link_args: '-rdynamic', dependencies: [gst_deps, dl_dep])]
elif get_option('b_sanitize').contains('address')
  support_dep = [support_dep, declare_dependency(sources: files('start-up.c'))]
endif
