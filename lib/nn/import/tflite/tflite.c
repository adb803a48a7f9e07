/* Checks a TFLite file, and walks its main subgraph. */
#include "nn/import/tflite/tflite.h"

#include "nn/ir/levels.h"

#include <math.h>

#define MAX_TENSORS (4 * GS_MAX_LAYERS)
#define MAX_OPERANDS 1024

/* Field numbers in TFLite's schema. */
enum { MODEL_CODES = 1, MODEL_SUBGRAPHS = 2, MODEL_BUFFERS = 4 };
enum { SUBGRAPH_TENSORS, SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS, SUBGRAPH_OPERATORS };
enum { TENSOR_SHAPE, TENSOR_TYPE, TENSOR_BUFFER, TENSOR_NAME, TENSOR_QUANTISATION };
enum { TENSOR_SPARSITY = 6, TENSOR_SIGNATURE = 7 };
enum { QUANTISATION_SCALES = 2, QUANTISATION_ZERO_POINTS = 3, QUANTISATION_AXIS = 6 };
enum { BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE };
enum { OPERATOR_CODE, OPERATOR_INPUTS, OPERATOR_OUTPUTS, OPERATOR_OPTIONS = 4, OPERATOR_CUSTOM };
enum { CODE_SMALL, CODE_CUSTOM, CODE_LARGE = 3 };

/* The codes of the operators that have weights. */
enum { CONV_2D = 3, DEPTHWISE_CONV_2D = 4, FULLY_CONNECTED = 9, TRANSPOSE_CONV = 67 };

typedef struct {
  GsFlatBuffer buffer;
  GsFlatTable model, subgraph;
  GsFlatVector tensors, operators;
  GsImport *import;
  GsNode **values; /* by tensor */
} Reader;

static void
reader_init (Reader *self, GBytes *bytes)
{
  *self = (Reader){ 0 };
  self->buffer.data = g_bytes_get_data (bytes, &self->buffer.size);
  self->model = gs_flat_root (&self->buffer);
  self->subgraph = gs_flat_table_at (gs_flat_tables (self->model, MODEL_SUBGRAPHS), 0);
  self->tensors = gs_flat_tables (self->subgraph, SUBGRAPH_TENSORS);
  self->operators = gs_flat_tables (self->subgraph, SUBGRAPH_OPERATORS);
}

static gboolean
fail_damaged (GError **error)
{
  return gs_fail (error, GS_ERROR_INVALID, "it is a truncated or damaged TFLite file");
}

/* Large files keep their buffers after the FlatBuffer, by offset and size. */
GsFlatVector
gs_tflite_buffer (GsFlatTable model, guint index)
{
  GsFlatTable table = gs_flat_table_at (gs_flat_tables (model, MODEL_BUFFERS), index);
  double offset = gs_flat_scalar (table, BUFFER_OFFSET, GS_TYPE_U64, 0);
  double size = gs_flat_scalar (table, BUFFER_SIZE, GS_TYPE_U64, 0);

  if (offset > 1 && offset + size <= (double) model.buffer->size)
    return (GsFlatVector){ model.buffer, model.buffer->data + (gsize) offset, (guint) size,
      GS_TYPE_U8 };
  model.buffer->damaged |= offset > 1;
  return gs_flat_vector (table, BUFFER_DATA, GS_TYPE_U8);
}

static char *
flat_text (GsFlatTable table, guint field)
{
  GsFlatVector string = gs_flat_vector (table, field, GS_TYPE_U8);
  return gs_printable ((const char *) string.data, string.length);
}

/* ---- Operators ---- */

static const GsTfliteOperator *const tables[] = { gs_tflite_math_operators,
  gs_tflite_shape_operators };

static const char *
tflite_get_operator (guint index)
{
  for (gsize t = 0; t < G_N_ELEMENTS (tables); t++)
    for (const GsTfliteOperator *entry = tables[t]; entry->name; entry++)
      if (index-- == 0)
        return entry->name;
  return NULL;
}

static GsFlatTable
code_table (const Reader *self, GsFlatTable operation)
{
  return gs_flat_table_at (gs_flat_tables (self->model, MODEL_CODES),
      (guint) gs_flat_scalar (operation, OPERATOR_CODE, GS_TYPE_U32, 0));
}

static int
code_number (GsFlatTable code)
{
  return (int) fmax (gs_flat_scalar (code, CODE_SMALL, GS_TYPE_I8, 0),
      gs_flat_scalar (code, CODE_LARGE, GS_TYPE_I32, 0));
}

static const GsTfliteOperator *
find_operator (GsFlatTable code)
{
  GsFlatVector custom = gs_flat_vector (code, CODE_CUSTOM, GS_TYPE_U8);
  int number = code_number (code);

  for (gsize t = 0; t < G_N_ELEMENTS (tables); t++)
    for (const GsTfliteOperator *entry = tables[t]; entry->name; entry++)
      if (entry->code == number &&
          (number != GS_TFLITE_CUSTOM || gs_flat_string_is (custom, entry->name)))
        return entry;
  return NULL;
}

static char *
unsupported_name (GsFlatTable code)
{
  static const char *const names[] = {
    [7] = "EMBEDDING_LOOKUP",
    [10] = "HASHTABLE_LOOKUP",
    [13] = "LOCAL_RESPONSE_NORMALIZATION",
    [16] = "LSTM",
    [24] = "RNN",
    [27] = "SVDF",
    [35] = "UNIDIRECTIONAL_SEQUENCE_RNN",
    [44] = "UNIDIRECTIONAL_SEQUENCE_LSTM",
    [46] = "BIDIRECTIONAL_SEQUENCE_RNN",
    [48] = "TOPK_V2",
    [52] = "BIDIRECTIONAL_SEQUENCE_LSTM",
    [68] = "SPARSE_TO_DENSE",
    [80] = "FAKE_QUANT",
    [103] = "UNIQUE",
    [109] = "WHERE",
    [112] = "REVERSE_SEQUENCE",
    [113] = "MATRIX_DIAG",
    [115] = "MATRIX_SET_DIAG",
    [118] = "IF",
    [119] = "WHILE",
    [120] = "NON_MAX_SUPPRESSION_V4",
    [121] = "NON_MAX_SUPPRESSION_V5",
    [122] = "SCATTER_ND",
    [124] = "DENSIFY",
    [125] = "SEGMENT_SUM",
    [129] = "CALL_ONCE",
    [131] = "RFFT2D",
    [132] = "CONV_3D",
    [141] = "CONV_3D_TRANSPOSE",
    [142] = "VAR_HANDLE",
    [143] = "READ_VARIABLE",
    [144] = "ASSIGN_VARIABLE",
    [146] = "RANDOM_STANDARD_NORMAL",
    [148] = "RANDOM_UNIFORM",
    [151] = "DYNAMIC_UPDATE_SLICE",
    [156] = "ATAN2",
    [159] = "BITCAST",
    [206] = "STABLEHLO_COMPOSITE",
  };
  int number = code_number (code);

  if (number == GS_TFLITE_CUSTOM)
    return flat_text (code, CODE_CUSTOM);
  if (number >= 0 && number < (int) G_N_ELEMENTS (names) && names[number])
    return g_strdup (names[number]);
  return g_strdup_printf ("builtin operator %d", number);
}

/* ---- Tensors ---- */

static gboolean
read_type (GsFlatTable tensor, GsType *type, GError **error)
{
  static const int codes[GS_N_TYPES] = {
    [GS_TYPE_F32] = 0,
    [GS_TYPE_F16] = 1,
    [GS_TYPE_I32] = 2,
    [GS_TYPE_U8] = 3,
    [GS_TYPE_I64] = 4,
    [GS_TYPE_BOOL] = 6,
    [GS_TYPE_I16] = 7,
    [GS_TYPE_I8] = 9,
    [GS_TYPE_F64] = 10,
    [GS_TYPE_U64] = 12,
    [GS_TYPE_U32] = 15,
    [GS_TYPE_U16] = 16,
    [GS_TYPE_BF16] = 18,
  };
  int code = (int) gs_flat_scalar (tensor, TENSOR_TYPE, GS_TYPE_U8, 0);

  return gs_import_find_type (codes, code, type, error);
}

static GsFlatVector
quantisation (GsFlatTable tensor, guint field)
{
  return gs_flat_vector (gs_flat_table (tensor, TENSOR_QUANTISATION), field,
      field == QUANTISATION_SCALES ? GS_TYPE_F32 : GS_TYPE_I64);
}

static gboolean
is_integer (GsType type)
{
  return !gs_type_is_float (type) && type != GS_TYPE_BOOL;
}

/* Everything but the name. */
static gboolean
describe_tensor (GsFlatTable tensor, GsTensorInfo *info, GError **error)
{
  GsFlatVector dims = gs_flat_vector (tensor, TENSOR_SHAPE, GS_TYPE_I32);
  double scale = gs_flat_element (quantisation (tensor, QUANTISATION_SCALES), 0);

  *info = (GsTensorInfo){ 0 };
  if (!read_type (tensor, &info->type, error))
    return FALSE;
  if (dims.length > GS_MAX_RANK)
    return gs_fail (
        error, GS_ERROR_UNSUPPORTED, "a tensor is past the limit of %d axes", GS_MAX_RANK);
  info->shape.rank = (int) dims.length;
  for (guint axis = 0; axis < dims.length; axis++)
    info->shape.dims[axis] = (int) fmax (gs_flat_element (dims, axis), -1);
  if (isfinite (scale) && scale > 0 && is_integer (info->type)) {
    info->scale = (float) scale;
    info->zero_point = (float) gs_flat_element (quantisation (tensor, QUANTISATION_ZERO_POINTS), 0);
  }
  return TRUE;
}

static GsFlatTable
tensor_at (Reader *self, GsFlatVector indices, guint i)
{
  double index = gs_flat_element (indices, i);

  self->buffer.damaged |= index < 0 || index >= self->tensors.length;
  return gs_flat_table_at (self->tensors, index < 0 ? G_MAXUINT : (guint) index);
}

static gboolean
list_ports (Reader *self, guint field, GArray *ports, GError **error)
{
  GsFlatVector indices = gs_flat_vector (self->subgraph, field, GS_TYPE_I32);

  if (indices.length > GS_MAX_PORTS)
    return gs_fail (
        error, GS_ERROR_UNSUPPORTED, "it is past the limit of %d inputs or outputs", GS_MAX_PORTS);
  for (guint i = 0; i < indices.length; i++) {
    GsFlatTable tensor = tensor_at (self, indices, i);
    GsFlatVector signature = gs_flat_vector (tensor, TENSOR_SIGNATURE, GS_TYPE_I32);
    GsTensorInfo info;

    if (!describe_tensor (tensor, &info, error))
      return FALSE;
    for (int axis = 0; axis < info.shape.rank; axis++)
      if (gs_flat_element (signature, axis) < 0)
        info.shape.dims[axis] = -1;
    info.name = flat_text (tensor, TENSOR_NAME);
    g_array_append_val (ports, info);
  }
  return TRUE;
}

static GsFlatVector
tensor_data (const Reader *self, GsFlatTable tensor)
{
  return gs_tflite_buffer (
      self->model, (guint) gs_flat_scalar (tensor, TENSOR_BUFFER, GS_TYPE_U32, 0));
}

static GsLayerKind
classify (GsFlatTable code)
{
  enum { NON_MAX_SUPPRESSION_V4 = 120, NON_MAX_SUPPRESSION_V5 = 121 };

  if (code_number (code) == NON_MAX_SUPPRESSION_V4 || code_number (code) == NON_MAX_SUPPRESSION_V5)
    return GS_LAYER_SUPPRESSION;
  return find_operator (code) ? GS_LAYER_SUPPORTED : GS_LAYER_UNSUPPORTED;
}

static gboolean
tflite_parse (GsModelFile *file, GBytes *bytes, GError **error)
{
  Reader self;

  reader_init (&self, bytes);
  file->contents = g_bytes_ref (bytes);
  file->description = g_strdup ("TFLite");
  file->n_layers = self.operators.length;
  if (self.operators.length > GS_MAX_LAYERS || self.tensors.length > MAX_TENSORS)
    return gs_fail (error, GS_ERROR_UNSUPPORTED, "it is past the limit of %d layers or %d tensors",
        GS_MAX_LAYERS, MAX_TENSORS);

  /* Reading a buffer checks its bounds. */
  for (guint i = 0; i < self.tensors.length; i++)
    tensor_data (&self, gs_flat_table_at (self.tensors, i));
  for (guint i = 0; i < self.operators.length; i++) {
    GsFlatTable code = code_table (&self, gs_flat_table_at (self.operators, i));
    g_autofree char *name = find_operator (code) ? NULL : unsupported_name (code);

    self.buffer.damaged |= code.at == 0;
    file->suppresses |= classify (code) == GS_LAYER_SUPPRESSION;
    if (name)
      gs_model_file_note_unsupported (file, name);
  }
  if (!self.buffer.damaged &&
      (!list_ports (&self, SUBGRAPH_INPUTS, file->inputs, error) ||
          !list_ports (&self, SUBGRAPH_OUTPUTS, file->outputs, error)))
    return FALSE;
  if (self.buffer.damaged || self.subgraph.at == 0)
    return fail_damaged (error);
  gs_tflite_read_metadata (file, self.model);
  return TRUE;
}

/* ---- Building ---- */

/* Converters give a channel of zero weights an infinite scale. LiteRT's multiplier for it is 0. */
static GsNode *
quantisation_node (GsGraph *graph, GsFlatTable tensor, guint field, int rank)
{
  GsFlatVector values = quantisation (tensor, field);
  GsShape shape = values.length > 1 ? GS_SHAPE ((int) values.length) : (GsShape){ 0 };
  float *finite = gs_graph_allocate (graph, &shape, sizeof (float));
  double axis = gs_flat_scalar (
      gs_flat_table (tensor, TENSOR_QUANTISATION), QUANTISATION_AXIS, GS_TYPE_I32, 0);

  for (guint i = 0; finite && i < values.length; i++)
    finite[i] = isfinite (gs_flat_element (values, i)) ? (float) gs_flat_element (values, i) : 0;

  GsNode *node = gs_build_constant_take (graph, shape, finite);
  /* Some converters give a bias the axis of its weights. */
  return shape.rank ? gs_lower_along (graph, node, rank == 1 ? 0 : (int) axis, rank) : node;
}

static GsNode *
to_real (GsGraph *graph, GsFlatTable tensor, const GsTensorInfo *info, GsNode *x)
{
  GsFlatVector scales = quantisation (tensor, QUANTISATION_SCALES);
  gboolean is_dead = x && x->op == GS_OP_CONSTANT && is_integer (info->type) &&
      !isfinite (gs_flat_element (scales, 0));

  if (!x || (info->scale == 0 && scales.length <= 1 && !is_dead))
    return x;
  return gs_lower_dequantise (graph, x,
      quantisation_node (graph, tensor, QUANTISATION_SCALES, x->shape.rank),
      quantisation_node (graph, tensor, QUANTISATION_ZERO_POINTS, x->shape.rank));
}

/* @scale, unless it is NULL, replaces the tensor's own. */
static GsNode *
build_constant (Reader *self, GsFlatTable tensor, GsNode *scale)
{
  GsGraph *graph = self->import->graph;
  GsFlatVector data = tensor_data (self, tensor);
  GsTensorInfo info;

  if (graph->error || !describe_tensor (tensor, &info, &graph->error))
    return NULL;
  if (gs_flat_table (tensor, TENSOR_SPARSITY).at)
    return gs_graph_fail (graph, GS_ERROR_UNSUPPORTED, "sparse weights are unsupported");
  if (!gs_shape_is_valid (&info.shape) ||
      data.length < gs_shape_count (&info.shape) * gs_type_size (info.type)) {
    g_autofree char *name = flat_text (tensor, TENSOR_NAME);
    return gs_graph_fail (graph, GS_ERROR_INVALID,
        "nothing makes tensor '%s', and its data does not fill %s", name,
        gs_shape_text (&info.shape).text);
  }

  GsNode *stored = gs_build_constant (graph, info.type, info.shape, data.data);
  return scale && is_integer (info.type) ? gs_lower_dequantise (graph, stored, scale, NULL)
                                         : to_real (graph, tensor, &info, stored);
}

/* Where the value of element @i of @indices is kept; or NULL if there is no such tensor. */
static GsNode **
slot_at (Reader *self, GsFlatVector indices, guint i)
{
  return tensor_at (self, indices, i).at ? &self->values[(guint) gs_flat_element (indices, i)]
                                         : NULL;
}

static GsNode *
value_at (Reader *self, GsFlatVector indices, guint i)
{
  GsNode **slot = slot_at (self, indices, i);

  if (slot && !*slot)
    *slot = build_constant (self, tensor_at (self, indices, i), NULL);
  return slot ? *slot : NULL;
}

/* LiteRT adds an integer bias to the integer sums, so its scale is theirs, whatever it declares. */
static void
rescale_bias (Reader *self, int code, GsFlatVector inputs, GsNode **in)
{
  enum { WEIGHTS = 1 };
  const guint data = code == TRANSPOSE_CONV ? 2 : 0, bias = code == TRANSPOSE_CONV ? 3 : 2;
  GsGraph *graph = self->import->graph;

  if ((code != CONV_2D && code != DEPTHWISE_CONV_2D && code != FULLY_CONNECTED &&
          code != TRANSPOSE_CONV) ||
      !in[bias] || tensor_data (self, tensor_at (self, inputs, bias)).length == 0)
    return;

  GsFlatTable x = tensor_at (self, inputs, data), weights = tensor_at (self, inputs, WEIGHTS);
  if (quantisation (x, QUANTISATION_SCALES).length == 1 &&
      quantisation (weights, QUANTISATION_SCALES).length > 0)
    in[bias] = build_constant (self, tensor_at (self, inputs, bias),
        gs_build_binary (graph, GS_BINARY_MUL, quantisation_node (graph, x, QUANTISATION_SCALES, 1),
            quantisation_node (graph, weights, QUANTISATION_SCALES, 1)));
}

static GsNode *
activate (GsTfliteOp *op, GsNode *x, int activation)
{
  static const GsActivation forms[] = { { GS_UNARY_NONE, 0, 0 }, { GS_UNARY_CLIP, 0, INFINITY },
    { GS_UNARY_CLIP, -1, 1 }, { GS_UNARY_CLIP, 0, 6 }, { GS_UNARY_TANH, 0, 0 } };

  if (activation >= (int) G_N_ELEMENTS (forms))
    return gs_graph_fail (op->graph, GS_ERROR_UNSUPPORTED, "its fused activation is unsupported");

  GsActivation f = forms[activation];
  return activation ? gs_build_unary (op->graph, f.kind, x, f.alpha, f.beta) : x;
}

/* A quantised result saturates, which converters rely on in place of a ReLU. An operator that keeps
 * its input's range and only moves or averages cannot leave it. */
static GsNode *
saturate (GsTfliteOp *op, GsNode *y, const GsTensorInfo *declared)
{
  gboolean same_range = declared->scale == op->input.scale && declared->type == op->input.type &&
      declared->zero_point == op->input.zero_point;

  if (!y || declared->scale == 0 || gs_type_size (declared->type) > 2)
    return y;
  if (same_range &&
      (y == op->x || y->op == GS_OP_COPY || y->op == GS_OP_RESHAPE || y->op == GS_OP_POOL ||
          y->op == GS_OP_RESIZE || y->op == GS_OP_PAD || y->op == GS_OP_CONCAT))
    return y;
  return gs_lower_quantised_range (
      op->graph, y, declared->scale, declared->zero_point, declared->type);
}

/* What such an operator has left unrounded is rounded where a layer with weights reads it. */
static void
round_input (GsTfliteOp *op, int code)
{
  GsLevels levels;

  if ((code == CONV_2D || code == FULLY_CONNECTED) && op->input.scale != 0 &&
      gs_type_size (op->input.type) == 1 && !gs_node_find_levels (op->x, &levels))
    op->x = op->in[0] = gs_lower_quantised_range (
        op->graph, op->x, op->input.scale, op->input.zero_point, op->input.type);
}

static void
run_operator (Reader *self, const GsTfliteOperator *entry, GsTfliteOp *op, GsFlatVector outputs)
{
  round_input (op, entry->code);
  if (op->graph->error)
    return;
  op->out[0] = entry->lower (op);
  if (entry->activation)
    op->out[0] = activate (op, op->out[0], gs_tflite_byte (op, entry->activation - 1));
  for (guint i = 0; i < op->n_out && !op->graph->error; i++) {
    GsNode **slot = slot_at (self, outputs, i);
    GsTensorInfo declared;

    if (!slot || !op->out[i])
      gs_graph_fail (op->graph, GS_ERROR_INVALID, "it has no output %u", i + 1);
    else if (describe_tensor (tensor_at (self, outputs, i), &declared, &op->graph->error))
      *slot = saturate (op, op->out[i], &declared);
  }
}

/* Whether the operation lies past the cut. */
static gboolean
sketch_operator (Reader *self, GsFlatTable operation)
{
  GsFlatVector inputs = gs_flat_vector (operation, OPERATOR_INPUTS, GS_TYPE_I32);
  GsFlatVector outputs = gs_flat_vector (operation, OPERATOR_OUTPUTS, GS_TYPE_I32);
  const guint n_in = MIN (inputs.length, MAX_OPERANDS);
  g_autofree GsNode **in = g_new0 (GsNode *, n_in + 1);

  for (guint i = 0; i < n_in; i++)
    in[i] = gs_flat_element (inputs, i) >= 0 ? value_at (self, inputs, i) : NULL;

  GsNode *sketch =
      gs_cut_sketch (self->import->cut, classify (code_table (self, operation)), in, n_in);
  for (guint i = 0; sketch && i < MIN (outputs.length, MAX_OPERANDS); i++) {
    GsNode **slot = slot_at (self, outputs, i);
    if (slot)
      *slot = sketch;
  }
  return sketch != NULL;
}

static void
build_operator (Reader *self, GsFlatTable operation)
{
  const GsTfliteOperator *entry = find_operator (code_table (self, operation));
  GsFlatVector inputs = gs_flat_vector (operation, OPERATOR_INPUTS, GS_TYPE_I32);
  GsFlatVector outputs = gs_flat_vector (operation, OPERATOR_OUTPUTS, GS_TYPE_I32);
  g_autofree char *name = flat_text (tensor_at (self, outputs, 0), TENSOR_NAME);
  g_autofree GsNode **in =
      g_new0 (GsNode *, MIN (inputs.length, MAX_OPERANDS) + GS_TFLITE_MIN_SLOTS);
  g_autofree GsNode **out =
      g_new0 (GsNode *, MIN (outputs.length, MAX_OPERANDS) + GS_TFLITE_MIN_SLOTS);
  GsTfliteOp op = {
    .import = self->import,
    .graph = self->import->graph,
    .variant = entry->variant,
    .options = gs_flat_table (operation, OPERATOR_OPTIONS),
    .custom_options = gs_flat_vector (operation, OPERATOR_CUSTOM, GS_TYPE_U8),
    .in = in,
    .out = out,
    .n_in = inputs.length,
    .n_out = outputs.length,
  };

  gs_graph_set_layer (op.graph, name);
  if (MAX (op.n_in, op.n_out) > MAX_OPERANDS || op.n_out == 0)
    gs_graph_fail (
        op.graph, GS_ERROR_INVALID, "it has no output, or over %d operands", MAX_OPERANDS);
  for (guint i = 0; i < MAX (op.n_in, entry->n_required) && !op.graph->error; i++) {
    in[i] = i < op.n_in && gs_flat_element (inputs, i) >= 0 ? value_at (self, inputs, i) : NULL;
    if (!in[i] && i < entry->n_required)
      gs_graph_fail (op.graph, GS_ERROR_INVALID, "input %u is missing", i + 1);
  }
  rescale_bias (self, entry->code, inputs, in);
  op.x = in[0];
  if (!op.graph->error &&
      describe_tensor (tensor_at (self, inputs, 0), &op.input, &op.graph->error) &&
      describe_tensor (tensor_at (self, outputs, 0), &op.output, &op.graph->error))
    run_operator (self, entry, &op, outputs);
  gs_import_blame (self->import, entry->name);
}

static void
tflite_build (const GsModelFile *file, GsImport *import)
{
  GsGraph *graph = import->graph;
  Reader self;

  reader_init (&self, file->contents);

  g_autofree GsNode **values = g_new0 (GsNode *, self.tensors.length);
  GsFlatVector inputs = gs_flat_vector (self.subgraph, SUBGRAPH_INPUTS, GS_TYPE_I32);
  GsFlatVector outputs = gs_flat_vector (self.subgraph, SUBGRAPH_OUTPUTS, GS_TYPE_I32);
  self.import = import;
  self.values = values;
  for (guint i = 0; i < inputs.length; i++) {
    GsNode **slot = slot_at (&self, inputs, i);
    if (slot)
      *slot = to_real (
          graph, tensor_at (&self, inputs, i), gs_model_file_input (file, i), import->inputs[i]);
  }
  for (guint i = 0; i < self.operators.length && !graph->error; i++) {
    GsFlatTable operation = gs_flat_table_at (self.operators, i);

    if (!import->cut || !sketch_operator (&self, operation))
      build_operator (&self, operation);
  }
  for (guint i = 0; i < outputs.length; i++) {
    const GsTensorInfo *info = gs_model_file_output (file, i);

    import->outputs[i] = value_at (&self, outputs, i);
    self.buffer.damaged |= !import->outputs[i] && !graph->error;
    if (info->scale != 0 && !import->real_outputs && !gs_cut_has (import->cut, import->outputs[i]))
      import->outputs[i] =
          gs_lower_quantise (graph, import->outputs[i], gs_build_scalar (graph, info->scale),
              gs_build_scalar (graph, info->zero_point), info->type);
  }
  if (self.buffer.damaged) {
    g_clear_error (&graph->error);
    (void) fail_damaged (&graph->error);
  }
}

const GsModelFormat gs_tflite_format = { tflite_parse, tflite_build, (GDestroyNotify) g_bytes_unref,
  tflite_get_operator };
