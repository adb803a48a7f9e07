test_programs += [['threads', files('threads.c'), harness_dep]]
tool_programs += [['canary', files('canary.c'), harness_dep]]

if get_option('b_sanitize') == 'thread'
  support_dep = [support_dep, declare_dependency(sources: files('glib-sync.c'),
    link_args: '-rdynamic', dependencies: [gst_deps, dl_dep])]
elif get_option('b_sanitize').contains('address')
  support_dep = [support_dep, declare_dependency(sources: files('start-up.c'))]
endif
