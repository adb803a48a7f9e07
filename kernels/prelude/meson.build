kernel_files += files('cuda.cl', 'opencl.cl')
