#include "interop/kinds.h"

const GstGpusegForeign *const gst_gpuseg_foreign_kinds[] = {
#ifdef GS_HAVE_CUDA_MEMORY
  &gst_gpuseg_cuda_memory,
#endif
#ifdef GS_HAVE_NVMM
  &gst_gpuseg_nvmm,
#endif
  NULL,
};
