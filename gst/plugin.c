#include "core/gpuseg.h"

#define PACKAGE "gst-gpuseg"

GST_PLUGIN_DEFINE (GST_VERSION_MAJOR, 20, gpuseg,
    "Warps, resizes and segments video on CUDA, OpenCL or the CPU", gst_gpuseg_register, GS_VERSION,
    "LGPL", PACKAGE, "Unknown package origin")
