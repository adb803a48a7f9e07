/* The kinds of foreign memory. Each loads its library at run time, when a CUDA context first asks.
 */
#pragma once

#include "core/foreign/foreign.h"

/* GStreamer's own, from 1.22. */
extern const GstGpusegForeign gst_gpuseg_cuda_memory;

/* Jetson's and DeepStream's; only with GS_HAVE_NVMM. */
extern const GstGpusegForeign gst_gpuseg_nvmm;
