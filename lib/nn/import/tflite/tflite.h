/* Shared by the files of the TFLite importer. Quantised tensors are held as their real values. */
#pragma once

#include "nn/import/lower.h"
#include "nn/import/tflite/flat.h"

#define GS_TFLITE_CUSTOM 32

/* One operator on its way into the graph. */
typedef struct {
  GsImport *import;
  GsGraph *graph;
  int variant;
  GsFlatTable options;
  GsFlatVector custom_options;
  GsNode *x;   /* the first input */
  GsNode **in; /* NULL where left out; there are at least GS_TFLITE_MIN_SLOTS of these and of out */
  GsNode **out;
  guint n_in, n_out;
  GsTensorInfo input, output; /* the first of each, as declared, without a name */
} GsTfliteOp;

#define GS_TFLITE_MIN_SLOTS 4

typedef struct {
  int code;
  const char *name;
  GsNode *(*lower) (GsTfliteOp *op); /* returns the first output, and sets any others */
  guint n_required;                  /* inputs */
  int variant;
  guint activation; /* 0 if it has none */
} GsTfliteOperator;

/* For an operator whose options hold a fused activation in @field. */
#define GS_TFLITE_FUSED(field) ((field) + 1)

/* Each ends with a NULL name. */
extern const GsTfliteOperator gs_tflite_math_operators[], gs_tflite_shape_operators[];

/* The bytes of one of the model's buffers. */
GsFlatVector gs_tflite_buffer (GsFlatTable model, guint index);

/* Adds the normalisation and labels from the model's metadata, where it has any, to its ports. */
void gs_tflite_read_metadata (GsModelFile *file, GsFlatTable model);

static inline int
gs_tflite_int (const GsTfliteOp *op, guint field, int fallback)
{
  double value = gs_flat_scalar (op->options, field, GS_TYPE_I32, fallback);
  return (int) CLAMP (value, -GS_LIST_LIMIT, GS_LIST_LIMIT);
}

/* A boolean or an enumeration. */
static inline int
gs_tflite_byte (const GsTfliteOp *op, guint field)
{
  return (int) gs_flat_scalar (op->options, field, GS_TYPE_U8, 0);
}

static inline GsList
gs_tflite_list (const GsTfliteOp *op, guint input, const char *what)
{
  return gs_list_from_node (op->import, op->in[input], what);
}

/* The axis that input @input gives, for a tensor of @rank. */
static inline int
gs_tflite_axis (const GsTfliteOp *op, guint input, int rank)
{
  return gs_wrap_axis (op->graph, gs_tflite_list (op, input, "axis").v[0], rank);
}
