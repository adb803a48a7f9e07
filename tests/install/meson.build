# The tests build these against the installed library. Here they meet -Werror and the linters.
foreach name : ['own-context', 'read-mask', 'two-pipelines']
  executable('example-' + name, '../../pipelines' / name + '.c',
    dependencies: [gpuseg_dep, dependency('gstreamer-app-1.0'), opencl_dep])
endforeach
