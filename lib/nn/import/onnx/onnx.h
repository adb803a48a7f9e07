/* Shared by the files of the ONNX importer. */
#pragma once

#include "nn/import/lower.h"
#include "nn/import/onnx/schema.pb-c.h"

#define GS_ONNX_NEWEST_OPSET 29

/* Begins the names of ONNX Runtime's own operators. */
#define GS_ONNX_RUNTIME "com.microsoft."

/* A parsed file. External data has been read into its tensors. */
typedef struct {
  GsOnnx__Model *model;
  int opset;
  GHashTable *subgraphs; /* from attribute to GsOnnx__Graph */
  GPtrArray *memory;     /* every block of the above */
  gsize memory_left;
} GsOnnxFile;

typedef struct GsOnnxScope GsOnnxScope;

/* One node on its way into the graph. */
typedef struct {
  GsImport *import;
  GsGraph *graph;
  const GsOnnxFile *file;
  GsOnnxScope *scope;
  const GsOnnx__Node *node;
  int opset;
  int variant;
  GsNode *x;   /* the first input */
  GsNode **in; /* NULL where left out; there are at least GS_ONNX_MIN_SLOTS of these and of out */
  GsNode **out;
  guint n_in, n_out;
  GHashTable *unrounded; /* from a QuantizeLinear's result to its GsOnnxQuantised */
  GHashTable *sequences; /* from the empty tensor that stands for one to its GsOnnxSequence */
} GsOnnxOp;

#define GS_ONNX_MIN_SLOTS 8

typedef struct {
  GsNode *x;
  double scale, zero_point;
} GsOnnxQuantised;

/* Consecutive slices of a tensor, which is how exporters write a split. */
typedef struct {
  GsNode *x;
  const GsNode *sizes; /* a constant: one size for all, or each one's; or NULL for sizes of 1 */
  int axis;
  gboolean drops_axis;
} GsOnnxSequence;

typedef struct {
  const char *name;
  GsNode *(*lower) (GsOnnxOp *op); /* returns the first output, and sets any others */
  guint n_required;                /* inputs */
  int variant;
} GsOnnxOperator;

/* Each ends with a NULL name. */
extern const GsOnnxOperator gs_onnx_math_operators[], gs_onnx_shape_operators[],
    gs_onnx_window_operators[], gs_onnx_layer_operators[], gs_onnx_resize_operators[],
    gs_onnx_quantised_operators[], gs_onnx_attention_operators[], gs_onnx_fused_operators[];

const GsOnnxOperator *gs_onnx_get_operator (guint index);
const GsOnnxOperator *gs_onnx_find_operator (const GsOnnx__Node *node);
GsLayerKind gs_onnx_classify (const GsOnnx__Node *node);

void gs_onnx_build (const GsModelFile *file, GsImport *import);

/* Builds the subgraph in attribute @name, whose outputs become @op's. */
GsNode *gs_onnx_build_branch (GsOnnxOp *op, const char *name);

/* The first output of the standard operator @name, with @op's attributes, on other inputs. */
GsNode *gs_onnx_apply (const GsOnnxOp *op, const char *name, GsNode *const *inputs, guint n_in);

GsNode *gs_onnx_einsum (GsOnnxOp *op);

gboolean gs_onnx_parse_type (int code, GsType *type, GError **error);
gboolean gs_onnx_parse_shape (const GsOnnx__Tensor *tensor, GsShape *shape, GError **error);
GsNode *gs_onnx_build_tensor (GsGraph *graph, const GsOnnx__Tensor *tensor);

const GsOnnx__Attribute *gs_onnx_attribute (const GsOnnxOp *op, const char *name);
int gs_onnx_int (const GsOnnxOp *op, const char *name, int fallback);
float gs_onnx_float (const GsOnnxOp *op, const char *name, float fallback);

/* The index of a text attribute among @choices, which end with NULL. The first is the default. */
int gs_onnx_choice (const GsOnnxOp *op, const char *name, const char *const *choices);
#define GS_ONNX_CHOICE(op, name, ...) \
  gs_onnx_choice (op, name, (const char *const[]){ __VA_ARGS__, NULL })

/* The attribute "axis", wrapped for the first input. */
int gs_onnx_axis (const GsOnnxOp *op, int fallback);

/* Many attributes became inputs in later opsets. These take attribute @name if the node has it, and
 * else input @input, unless that is -1. */
GsNode *gs_onnx_operand (const GsOnnxOp *op, int input, const char *name);
GsList gs_onnx_list (const GsOnnxOp *op, int input, const char *name);

static inline gboolean
gs_onnx_wants_output (const GsOnnxOp *op, guint index)
{
  return index < op->n_out && *op->node->outputs[index];
}
