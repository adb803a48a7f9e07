/* What the warp and the resize share on a GPU: one program specialised from the scheme, and one
 * launch a frame, with the jobs side by side in its grid. */
#pragma once

#include "image/mapping.h"
#include "image/pass-private.h"

#include "arguments.h"

typedef struct {
  GsPass base;
  guint group[2];              /* work-items across and down */
  int block[GS_N_LATTICES][2]; /* the samples that a work-item of each job makes */
  GsProgram *program;
  GsKernel *kernels[2]; /* for any frames, and for those with aligned rows */
} GsGpuPass;

/* Builds the kernels @name and @name_unaligned of kernels/image/@name.cl, after the definitions
 * already in @source. A work-item makes @across by @down pixels' worth of samples. */
gboolean gs_gpu_pass_build (
    GsGpuPass *pass, const char *name, GString *source, int across, int down, GError **error);
void gs_gpu_pass_clear (GsGpuPass *pass);

/* Whether to unroll for a real GPU, which needs many loads in flight to hide their latency. An
 * OpenCL driver for a CPU would only take longer to compile. */
static inline gboolean
gs_gpu_pass_unrolls (const GsGpuPass *pass)
{
  return gs_device_get_info (pass->base.device)->is_gpu;
}

/* Fills in everything but where each source starts, which is left at its plane's start. */
void gs_gpu_pass_describe (const GsGpuPass *pass, const GsPassCall *call, Frames *frames);

/* The kernel's arguments are the input, the output, @frames and then @extra. */
gboolean gs_gpu_pass_launch (GsGpuPass *pass, const GsPassCall *call, const Frames *frames,
    const GsArg *extra, guint n_extra, GError **error);
