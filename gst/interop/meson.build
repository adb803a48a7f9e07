interop_kinds_source = files('kinds.c')
nvmm_sources = files('nvmm/formats.c', 'nvmm/nvmm.c', 'nvmm/pool.c', 'nvmm/surface.c')
gst_sources += [files('analytics.c'), interop_kinds_source]

have_cuda_memory = not get_option('cuda-memory').disabled()
if have_cuda_memory
  gst_sources += files('cuda-memory.c', 'gstcuda.c')
  gst_private_deps += declare_dependency(compile_args: '-DGS_HAVE_CUDA_MEMORY')
endif

# The header is NVIDIA's and its structs change, so only the target's own copy will do.
nvmm_folders = [get_option('nvmm-include')]
if nvmm_folders == ['']
  nvmm_folders = ['/usr/src/jetson_multimedia_api/include', '/opt/nvidia/deepstream/deepstream/sources/includes']
endif
have_nvmm = false
foreach folder : get_option('nvmm').disabled() ? [] : nvmm_folders
  if not have_nvmm and cc.has_header_symbol('nvbufsurface.h', 'NvBufSurfaceAllocate', args: '-I' + folder)
    have_nvmm = true
    gst_sources += nvmm_sources
    gst_private_deps += declare_dependency(compile_args: ['-DGS_HAVE_NVMM', '-idirafter', folder])
    if cc.has_header_symbol('nvbufsurface.h', 'NVBUF_COLOR_FORMAT_UYVY_2020', args: '-I' + folder)
      gst_private_deps += declare_dependency(compile_args: '-DGS_HAVE_NVBUF_UYVY_2020')
    endif
  endif
endforeach
if get_option('nvmm').enabled() and not have_nvmm
  error('No nvbufsurface.h of JetPack 5 or later in ' + ', '.join(nvmm_folders) +
    ': install nvidia-l4t-jetson-multimedia-api, or set -Dnvmm-include')
endif
summary({'memory:CUDAMemory': have_cuda_memory, 'memory:NVMM': have_nvmm}, bool_yn: true)
