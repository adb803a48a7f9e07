#include "nn/exec/cpu/onednn/compat.h"

#define INFERENCE dnnl_forward_inference

typedef struct {
  GsDnnlLayout source, second, bias, target;
} Layouts;

#if DNNL_VERSION_MAJOR >= 3

GsDnnlLayout
gs_dnnl_layout_new (const GsDnnlTensor *t)
{
  dnnl_memory_desc_t layout = NULL;
  if (t->rank > 0 && t->strides[0])
    dnnl_memory_desc_create_with_strides (&layout, t->rank, t->dims, t->type, t->strides);
  else if (t->rank > 0)
    dnnl_memory_desc_create_with_tag (&layout, t->rank, t->dims, t->type, dnnl_format_tag_any);
  return layout;
}

void
gs_dnnl_layout_free (GsDnnlLayout layout)
{
  if (layout)
    dnnl_memory_desc_destroy ((dnnl_memory_desc_t) layout);
}

static dnnl_status_t
describe (dnnl_primitive_desc_t *result, dnnl_engine_t runtime, const GsDnnlOperation *op,
    Layouts l, const_dnnl_primitive_attr_t attributes)
{
  switch (op->kind) {
    case GS_DNNL_CONVOLUTION:
    case GS_DNNL_DECONVOLUTION:
      return (op->kind == GS_DNNL_CONVOLUTION ? dnnl_convolution_forward_primitive_desc_create
                                              : dnnl_deconvolution_forward_primitive_desc_create) (
          result, runtime, INFERENCE, op->algorithm, l.source, l.second, l.bias, l.target,
          op->strides, op->gaps, op->pad_begin, op->pad_end, attributes);
    case GS_DNNL_POOLING:
      return dnnl_pooling_forward_primitive_desc_create (result, runtime, INFERENCE, op->algorithm,
          l.source, l.target, op->strides, op->kernel, op->gaps, op->pad_begin, op->pad_end,
          attributes);
    case GS_DNNL_MATMUL:
      return dnnl_matmul_primitive_desc_create (
          result, runtime, l.source, l.second, NULL, l.target, attributes);
    case GS_DNNL_SOFTMAX:
      return dnnl_softmax_forward_primitive_desc_create (
          result, runtime, INFERENCE, dnnl_softmax_accurate, l.source, l.target, 1, attributes);
    case GS_DNNL_ELTWISE:
      return dnnl_eltwise_forward_primitive_desc_create (result, runtime, INFERENCE, op->algorithm,
          l.source, l.target, op->alpha, op->beta, attributes);
    case GS_DNNL_BINARY:
      return dnnl_binary_primitive_desc_create (
          result, runtime, op->algorithm, l.source, l.second, l.target, attributes);
    case GS_DNNL_RESAMPLING:
      return dnnl_resampling_forward_primitive_desc_create (
          result, runtime, INFERENCE, op->algorithm, NULL, l.source, l.target, attributes);
  }
  return dnnl_unimplemented;
}

#else

GsDnnlLayout
gs_dnnl_layout_new (const GsDnnlTensor *t)
{
  dnnl_memory_desc_t layout;
  dnnl_status_t status = dnnl_invalid_arguments;
  if (t->rank > 0 && t->strides[0])
    status = dnnl_memory_desc_init_by_strides (&layout, t->rank, t->dims, t->type, t->strides);
  else if (t->rank > 0)
    status = dnnl_memory_desc_init_by_tag (&layout, t->rank, t->dims, t->type, dnnl_format_tag_any);
  return status == dnnl_success ? g_memdup2 (&layout, sizeof layout) : NULL;
}

void
gs_dnnl_layout_free (GsDnnlLayout layout)
{
  g_free ((gpointer) layout);
}

typedef union {
  dnnl_convolution_desc_t convolution;
  dnnl_pooling_v2_desc_t pooling;
  dnnl_matmul_desc_t matmul;
  dnnl_softmax_desc_t softmax;
  dnnl_eltwise_desc_t eltwise;
  dnnl_binary_desc_t binary;
  dnnl_resampling_desc_t resampling;
} Descriptor;

static dnnl_status_t
init_descriptor (Descriptor *d, const GsDnnlOperation *op, Layouts l)
{
  switch (op->kind) {
    case GS_DNNL_CONVOLUTION:
    case GS_DNNL_DECONVOLUTION:
      return (op->kind == GS_DNNL_CONVOLUTION ? dnnl_dilated_convolution_forward_desc_init
                                              : dnnl_dilated_deconvolution_forward_desc_init) (
          &d->convolution, INFERENCE, op->algorithm, l.source, l.second, l.bias, l.target,
          op->strides, op->gaps, op->pad_begin, op->pad_end);
    case GS_DNNL_POOLING:
      return dnnl_pooling_v2_forward_desc_init (&d->pooling, INFERENCE, op->algorithm, l.source,
          l.target, op->strides, op->kernel, op->gaps, op->pad_begin, op->pad_end);
    case GS_DNNL_MATMUL:
      return dnnl_matmul_desc_init (&d->matmul, l.source, l.second, NULL, l.target);
    case GS_DNNL_SOFTMAX:
      return dnnl_softmax_forward_desc_init (&d->softmax, INFERENCE, l.source, 1);
    case GS_DNNL_ELTWISE:
      return dnnl_eltwise_forward_desc_init (
          &d->eltwise, INFERENCE, op->algorithm, l.source, op->alpha, op->beta);
    case GS_DNNL_BINARY:
      return dnnl_binary_desc_init (&d->binary, op->algorithm, l.source, l.second, l.target);
    case GS_DNNL_RESAMPLING:
      return dnnl_resampling_forward_desc_init (
          &d->resampling, INFERENCE, op->algorithm, NULL, l.source, l.target);
  }
  return dnnl_unimplemented;
}

static dnnl_status_t
describe (dnnl_primitive_desc_t *result, dnnl_engine_t runtime, const GsDnnlOperation *op,
    Layouts l, const_dnnl_primitive_attr_t attributes)
{
  Descriptor descriptor;
  dnnl_status_t status = init_descriptor (&descriptor, op, l);
  return status == dnnl_success
      ? dnnl_primitive_desc_create (result, &descriptor, attributes, runtime, NULL)
      : status;
}

#endif

static dnnl_primitive_attr_t
new_attributes (void)
{
  dnnl_primitive_attr_t attributes = NULL;
  if (dnnl_primitive_attr_create (&attributes) == dnnl_success)
    dnnl_primitive_attr_set_scratchpad_mode (attributes, dnnl_scratchpad_mode_user);
  return attributes;
}

/* oneDNN 2.3's loop for wide windows on AVX2 miscounts a last block of under 8 input channels. 2.6
 * is the oldest that is known to be right. */
static gboolean
is_miscomputed (const GsDnnlOperation *operation)
{
  const dnnl_version_t *version = dnnl_version ();
  const GsDnnlTensor *weights = &operation->second;

  return version->major == 2 && version->minor < 6 &&
      (operation->kind == GS_DNNL_CONVOLUTION || operation->kind == GS_DNNL_DECONVOLUTION) &&
      weights->dims[weights->rank - 1] >= 5 && weights->dims[weights->rank - 3] > 8 &&
      weights->dims[weights->rank - 3] % 8;
}

dnnl_primitive_desc_t
gs_dnnl_describe (dnnl_engine_t runtime, const GsDnnlOperation *operation)
{
  dnnl_primitive_attr_t attributes = is_miscomputed (operation) ? NULL : new_attributes ();
  if (!attributes)
    return NULL;
  Layouts layouts = { gs_dnnl_layout_new (&operation->source),
    gs_dnnl_layout_new (&operation->second), gs_dnnl_layout_new (&operation->bias),
    gs_dnnl_layout_new (&operation->target) };
  dnnl_primitive_desc_t result = NULL;
  dnnl_status_t status = describe (&result, runtime, operation, layouts, attributes);
  gs_dnnl_layout_free (layouts.source);
  gs_dnnl_layout_free (layouts.second);
  gs_dnnl_layout_free (layouts.bias);
  gs_dnnl_layout_free (layouts.target);
  dnnl_primitive_attr_destroy (attributes);
  return status == dnnl_success ? result : NULL;
}

dnnl_primitive_desc_t
gs_dnnl_describe_reorder (dnnl_engine_t runtime, GsDnnlLayout from, GsDnnlLayout to)
{
  dnnl_primitive_attr_t attributes = new_attributes ();
  if (!attributes)
    return NULL;
  dnnl_primitive_desc_t result = NULL;
  dnnl_status_t status =
      dnnl_reorder_primitive_desc_create (&result, from, runtime, to, runtime, attributes);
  dnnl_primitive_attr_destroy (attributes);
  return status == dnnl_success ? result : NULL;
}
