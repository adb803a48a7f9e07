/* A oneDNN runtime (its dnnl_engine_t) and its primitives, for the layers of dnnl.c and gpu.c. */
#pragma once

#include "nn/exec/cpu/onednn/compat.h"
#include "nn/exec/cpu/program.h"

#define GS_DNNL_MAX_ARGUMENTS 5

typedef struct GsDnnlGpu GsDnnlGpu;

struct GsCpuDnnl {
  dnnl_engine_t runtime;
  GPtrArray *primitives;
  GsDnnlGpu *gpu; /* NULL on the CPU runtime */
  gboolean uses_bf16;
  /* Of whichever OpenMP library oneDNN is bound to; NULL if it has none. */
  int (*get_max_threads) (void);
  void (*set_num_threads) (int count);
};

/* With all that it needs to run, on any one thread at a time. The scratchpad is argument 0. */
typedef struct {
  dnnl_primitive_desc_t description;
  dnnl_primitive_t primitive;
  dnnl_stream_t stream; /* only on the CPU runtime */
  dnnl_exec_arg_t arguments[GS_DNNL_MAX_ARGUMENTS];
  int n_arguments;
  gsize scratch; /* floats */
} GsDnnlPrimitive;

/* Both give a primitive of @dnnl's, with no memory yet, or NULL if oneDNN has none. */

/* Its arguments after the scratchpad: source, target, then any second operand and bias. The
 * primitive chooses the layout of a convolution's weights. */
GsDnnlPrimitive *gs_dnnl_primitive_new (GsCpuDnnl *dnnl, GsDnnlOperation operation);
GsDnnlPrimitive *gs_dnnl_reorder_new (GsCpuDnnl *dnnl, const GsDnnlTensor *from, GsDnnlLayout to);

void gs_dnnl_primitive_free (GsDnnlPrimitive *primitive);

GsDnnlLayout gs_dnnl_primitive_layout (const GsDnnlPrimitive *primitive, int argument);

/* In whole cache lines. */
gsize gs_dnnl_count_floats (GsDnnlLayout layout);

gboolean gs_dnnl_check (dnnl_status_t status, GError **error);
