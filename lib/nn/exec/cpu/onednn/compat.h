/* One way to ask oneDNN 2.2 and later, or 3, for a primitive. */
#pragma once

#include <dnnl.h>
#include <glib.h>

#if DNNL_VERSION_MAJOR >= 3
typedef const_dnnl_memory_desc_t GsDnnlLayout;
#else
typedef const dnnl_memory_desc_t *GsDnnlLayout;
#endif

/* Absent if its rank is 0. With no strides, the primitive chooses the layout. */
typedef struct {
  int rank;
  dnnl_data_type_t type;
  dnnl_dims_t dims, strides;
} GsDnnlTensor;

typedef enum {
  GS_DNNL_CONVOLUTION,
  GS_DNNL_DECONVOLUTION,
  GS_DNNL_POOLING,
  GS_DNNL_MATMUL,
  GS_DNNL_SOFTMAX, /* along axis 1 */
  GS_DNNL_ELTWISE,
  GS_DNNL_BINARY,
  GS_DNNL_RESAMPLING,
} GsDnnlKind;

typedef struct {
  GsDnnlKind kind;
  dnnl_alg_kind_t algorithm;
  GsDnnlTensor source, second, bias, target; /* the second is the weights, where there are any */
  dnnl_dims_t kernel, strides, gaps, pad_begin, pad_end; /* gaps are dilations, less one */
  float alpha, beta;
} GsDnnlOperation;

GsDnnlLayout gs_dnnl_layout_new (const GsDnnlTensor *tensor);
void gs_dnnl_layout_free (GsDnnlLayout layout);

/* Both return NULL if oneDNN has no such primitive. Scratchpads are the caller's to provide: the
 * library's own belong to the thread that made the primitive. */
dnnl_primitive_desc_t gs_dnnl_describe (dnnl_engine_t runtime, const GsDnnlOperation *operation);
dnnl_primitive_desc_t gs_dnnl_describe_reorder (
    dnnl_engine_t runtime, GsDnnlLayout from, GsDnnlLayout to);
