#include "nn/exec/cpu/onednn/primitive.h"

#include <dnnl_debug.h>

#define LINE_FLOATS 16

void
gs_dnnl_primitive_free (GsDnnlPrimitive *self)
{
  for (int i = 0; i < self->n_arguments; i++)
    dnnl_memory_destroy (self->arguments[i].memory);
  g_clear_pointer (&self->stream, dnnl_stream_destroy);
  g_clear_pointer (&self->primitive, dnnl_primitive_destroy);
  dnnl_primitive_desc_destroy (self->description);
  g_free (self);
}

GsDnnlLayout
gs_dnnl_primitive_layout (const GsDnnlPrimitive *self, int argument)
{
  return dnnl_primitive_desc_query_md (self->description, dnnl_query_exec_arg_md, argument);
}

gsize
gs_dnnl_count_floats (GsDnnlLayout layout)
{
  gsize line = LINE_FLOATS * sizeof (float);
  return (dnnl_memory_desc_get_size (layout) + line - 1) / line * LINE_FLOATS;
}

gboolean
gs_dnnl_check (dnnl_status_t status, GError **error)
{
  return status == dnnl_success ||
      gs_fail (error, GS_ERROR_DEVICE, "oneDNN failed: %s", dnnl_status2str (status));
}

/* Takes @description, which may be NULL. @arguments ends with 0. */
static GsDnnlPrimitive *
primitive_new (GsCpuDnnl *dnnl, dnnl_primitive_desc_t description, const int *arguments)
{
  if (!description)
    return NULL;
  GsDnnlPrimitive *self = g_new0 (GsDnnlPrimitive, 1);
  g_ptr_array_add (dnnl->primitives, self);
  self->description = description;
  if (dnnl_primitive_create (&self->primitive, description) != dnnl_success ||
      (!dnnl->gpu &&
          dnnl_stream_create (&self->stream, dnnl->runtime, dnnl_stream_in_order) != dnnl_success))
    return NULL;

  for (int name = DNNL_ARG_SCRATCHPAD; name != 0; name = *arguments++) {
    dnnl_exec_arg_t *argument = &self->arguments[self->n_arguments];
    argument->arg = name;
    if (dnnl_memory_create (&argument->memory, gs_dnnl_primitive_layout (self, name), dnnl->runtime,
            DNNL_MEMORY_NONE) != dnnl_success)
      return NULL;
    self->n_arguments++;
  }
  self->scratch = gs_dnnl_count_floats (gs_dnnl_primitive_layout (self, DNNL_ARG_SCRATCHPAD));
  return self;
}

GsDnnlPrimitive *
gs_dnnl_primitive_new (GsCpuDnnl *dnnl, GsDnnlOperation operation)
{
  int arguments[GS_DNNL_MAX_ARGUMENTS] = { DNNL_ARG_SRC, DNNL_ARG_DST };

  if (operation.second.rank)
    arguments[2] = operation.kind == GS_DNNL_BINARY ? DNNL_ARG_SRC_1 : DNNL_ARG_WEIGHTS;
  if (operation.bias.rank) {
    arguments[3] = DNNL_ARG_BIAS;
    operation.second.strides[0] = 0;
  }
  return primitive_new (dnnl, gs_dnnl_describe (dnnl->runtime, &operation), arguments);
}

GsDnnlPrimitive *
gs_dnnl_reorder_new (GsCpuDnnl *dnnl, const GsDnnlTensor *from, GsDnnlLayout to)
{
  GsDnnlLayout layout = gs_dnnl_layout_new (from);
  GsDnnlPrimitive *reorder =
      primitive_new (dnnl, gs_dnnl_describe_reorder (dnnl->runtime, layout, to),
          (const int[]){ DNNL_ARG_SRC, DNNL_ARG_DST, 0 });
  gs_dnnl_layout_free (layout);
  return reorder;
}
