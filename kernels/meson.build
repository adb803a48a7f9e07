# Each folder appends its files to kernel_files.
kernel_files = []
kernels_inc = include_directories('.')
subdir('prelude')
subdir('image')
subdir('mask')
subdir('nn')
subdir('objects')

embedded_kernels = custom_target('embedded-kernels',
  input: kernel_files,
  output: 'embedded-kernels.c',
  command: [python, files('embed.py'), '@OUTPUT@', '@INPUT@'])
