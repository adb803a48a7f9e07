/* NVIDIA's run-time compiler, loaded on demand. */
#pragma once

#include "base/error.h"

typedef struct GsNvrtc GsNvrtc;

/* Finds the newest NVRTC whose output runs on compute capability @arch (87, 90) under a driver of
 * @driver_version (12060), or takes the library that $GPUSEG_NVRTC names. */
GsNvrtc *gs_nvrtc_new (guint arch, int driver_version, GError **error);
void gs_nvrtc_free (GsNvrtc *nvrtc);

/* The compute capability that it compiles for: the newest that it knows, up to the device's. */
guint gs_nvrtc_get_arch (const GsNvrtc *nvrtc);

/* Whether that is Hopper with its own instructions, which no later GPU has. */
gboolean gs_nvrtc_has_warpgroups (const GsNvrtc *nvrtc);

/* Names the version and options. */
char *gs_nvrtc_describe (const GsNvrtc *nvrtc);

/* Returns an image for cuModuleLoadData. A compiler error has the whole log as its message. Safe
 * from several threads at once. */
GBytes *gs_nvrtc_compile (const GsNvrtc *nvrtc, const char *source, GError **error);
