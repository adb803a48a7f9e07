/* Walks an ONNX graph, and gives operators their inputs and attributes. */
#include "nn/import/onnx/onnx.h"

#include <string.h>

/* AttributeProto's kinds of list, which an empty one is known by. */
#define ATTRIBUTE_FLOATS 6
#define ATTRIBUTE_INTS 7

/* Elements that each layer may compute while loading, and that all may be given to that end.
 * Swin's masks and tables of relative positions take millions. */
#define LEAST_FOLD_BUDGET (1 << 22)
#define MOST_FOLD_GRANTS (1 << 27)

struct GsOnnxScope {
  GsOnnxScope *outer;
  GHashTable *values; /* from name to GsNode */
};

static const GsOnnxOperator *const tables[] = { gs_onnx_window_operators, gs_onnx_math_operators,
  gs_onnx_shape_operators, gs_onnx_layer_operators, gs_onnx_resize_operators,
  gs_onnx_quantised_operators, gs_onnx_attention_operators, gs_onnx_fused_operators };

const GsOnnxOperator *
gs_onnx_get_operator (guint index)
{
  for (gsize t = 0; t < G_N_ELEMENTS (tables); t++)
    for (const GsOnnxOperator *entry = tables[t]; entry->name; entry++)
      if (index-- == 0)
        return entry;
  return NULL;
}

static const GsOnnxOperator *
find_by_name (const char *name)
{
  for (gsize t = 0; t < G_N_ELEMENTS (tables); t++)
    for (const GsOnnxOperator *entry = tables[t]; entry->name; entry++)
      if (g_str_equal (entry->name, name))
        return entry;
  return NULL;
}

const GsOnnxOperator *
gs_onnx_find_operator (const GsOnnx__Node *node)
{
  if (!*node->domain || g_str_equal (node->domain, "ai.onnx"))
    return find_by_name (node->op_type);

  g_autofree char *name = g_strconcat (node->domain, ".", node->op_type, NULL);
  return find_by_name (name);
}

GsNode *
gs_onnx_apply (const GsOnnxOp *op, const char *name, GsNode *const *inputs, guint n_in)
{
  const GsOnnxOperator *entry = find_by_name (name);
  g_autofree GsNode **in = g_new0 (GsNode *, n_in + GS_ONNX_MIN_SLOTS);
  GsOnnxOp other = *op;

  other.in = memcpy (in, inputs, n_in * sizeof (GsNode *));
  other.n_in = n_in;
  other.x = in[0];
  other.variant = entry->variant;
  return op->graph->error ? NULL : entry->lower (&other);
}

GsLayerKind
gs_onnx_classify (const GsOnnx__Node *node)
{
  if (g_str_equal (node->op_type, "NonMaxSuppression"))
    return GS_LAYER_SUPPRESSION;
  return gs_onnx_find_operator (node) ? GS_LAYER_SUPPORTED : GS_LAYER_UNSUPPORTED;
}

/* Types narrower than 32 bits are listed one to an int32. */
static GsNode *
build_from_int32s (GsGraph *graph, const GsOnnx__Tensor *tensor, GsType type, GsShape shape)
{
  gsize size = MIN (gs_type_size (type), sizeof (gint32));
  g_autofree guint8 *packed = gs_graph_allocate (graph, &shape, gs_type_size (type));

  for (gsize i = 0; packed && i < tensor->n_int32s; i++)
    memcpy (packed + i * size, &tensor->int32s[i], size);
  return gs_build_constant (graph, type, shape, packed);
}

GsNode *
gs_onnx_build_tensor (GsGraph *graph, const GsOnnx__Tensor *tensor)
{
  GsShape shape;
  GsType type;

  if (graph->error || !gs_onnx_parse_type (tensor->type, &type, &graph->error) ||
      !gs_onnx_parse_shape (tensor, &shape, &graph->error))
    return NULL;

  gsize count = gs_shape_count (&shape);
  if (tensor->raw.len == count * gs_type_size (type))
    return gs_build_constant (graph, type, shape, tensor->raw.data);
  if (type == GS_TYPE_F32 && tensor->n_floats == count)
    return gs_build_constant (graph, type, shape, tensor->floats);
  if (type == GS_TYPE_F64 && tensor->n_doubles == count)
    return gs_build_constant (graph, type, shape, tensor->doubles);
  if (type == GS_TYPE_I64 && tensor->n_int64s == count)
    return gs_build_constant (graph, type, shape, tensor->int64s);
  if ((type == GS_TYPE_U32 || type == GS_TYPE_U64) && tensor->n_uint64s == count)
    return gs_build_retype (
        graph, gs_build_constant (graph, GS_TYPE_U64, shape, tensor->uint64s), type);
  if (tensor->n_int32s == count && count > 0)
    return build_from_int32s (graph, tensor, type, shape);
  return gs_graph_fail (graph, GS_ERROR_INVALID, "the data does not fill a %s tensor of %s",
      gs_type_name (type), gs_shape_text (&shape).text);
}

/* ---- Attributes ---- */

const GsOnnx__Attribute *
gs_onnx_attribute (const GsOnnxOp *op, const char *name)
{
  for (gsize i = 0; i < op->node->n_attributes; i++)
    if (g_str_equal (op->node->attributes[i]->name, name))
      return op->node->attributes[i];
  return NULL;
}

int
gs_onnx_int (const GsOnnxOp *op, const char *name, int fallback)
{
  const GsOnnx__Attribute *attribute = gs_onnx_attribute (op, name);
  return attribute ? (int) CLAMP (attribute->integer, -GS_LIST_LIMIT, GS_LIST_LIMIT) : fallback;
}

float
gs_onnx_float (const GsOnnxOp *op, const char *name, float fallback)
{
  const GsOnnx__Attribute *attribute = gs_onnx_attribute (op, name);
  return attribute ? attribute->real : fallback;
}

int
gs_onnx_choice (const GsOnnxOp *op, const char *name, const char *const *choices)
{
  const GsOnnx__Attribute *attribute = gs_onnx_attribute (op, name);

  if (!attribute || !attribute->text || !*attribute->text)
    return 0;
  for (int i = 0; choices[i]; i++)
    if (g_str_equal (attribute->text, choices[i]))
      return i;

  g_autofree char *shown = gs_printable (attribute->text, -1);
  gs_graph_fail (op->graph, GS_ERROR_UNSUPPORTED, "its %s, '%s', is unsupported", name, shown);
  return 0;
}

int
gs_onnx_axis (const GsOnnxOp *op, int fallback)
{
  return gs_wrap_axis (op->graph, gs_onnx_int (op, "axis", fallback), op->x->shape.rank);
}

GsNode *
gs_onnx_operand (const GsOnnxOp *op, int input, const char *name)
{
  const GsOnnx__Attribute *a = gs_onnx_attribute (op, name);

  if (!a)
    return input < 0 ? NULL : op->in[input];
  if (a->tensor)
    return gs_onnx_build_tensor (op->graph, a->tensor);
  if (a->n_reals > 0 || a->type == ATTRIBUTE_FLOATS)
    return gs_build_constant (op->graph, GS_TYPE_F32, GS_SHAPE ((int) a->n_reals), a->reals);
  if (a->n_integers > 0 || a->type == ATTRIBUTE_INTS)
    return gs_build_constant (op->graph, GS_TYPE_I64, GS_SHAPE ((int) a->n_integers), a->integers);
  return a->has_integer ? gs_build_constant (op->graph, GS_TYPE_I64, (GsShape){ 0 }, &a->integer)
                        : gs_build_scalar (op->graph, a->real);
}

GsList
gs_onnx_list (const GsOnnxOp *op, int input, const char *name)
{
  return gs_list_from_node (op->import, gs_onnx_operand (op, input, name), name);
}

/* ---- The walk ---- */

static GsNode *
look_up (const GsOnnxScope *scope, const char *name)
{
  GsNode *value = NULL;
  for (; scope && !value; scope = scope->outer)
    value = g_hash_table_lookup (scope->values, name);
  return value;
}

static GsNode *
fail_undefined (GsGraph *graph, const char *name)
{
  g_autofree char *shown = gs_printable (name, -1);
  return gs_graph_fail (
      graph, GS_ERROR_INVALID, "nothing makes tensor '%s', or it depends on itself", shown);
}

static gboolean
sketch_node (const GsOnnxOp *context, const GsOnnx__Node *node, GsNode *const *in)
{
  GsCut *cut = context->import->cut;
  GsNode *sketch = cut ? gs_cut_sketch (cut, gs_onnx_classify (node), in, node->n_inputs) : NULL;

  for (gsize i = 0; sketch && i < node->n_outputs; i++)
    if (*node->outputs[i])
      g_hash_table_insert (context->scope->values, node->outputs[i], sketch);
  return sketch != NULL;
}

/* Constant layers that could as well be run may use up the budget, while indices must be folded. */
static void
grant_folds (GsImport *import)
{
  const gint64 lack = MAX (LEAST_FOLD_BUDGET - import->graph->fold_budget, 0);
  const gint64 grant = MIN (lack, MOST_FOLD_GRANTS - import->folds_granted);

  import->graph->fold_budget += grant;
  import->folds_granted += grant;
}

static void
build_node (const GsOnnxOp *context, const GsOnnx__Node *node)
{
  const GsOnnxOperator *entry = gs_onnx_find_operator (node);
  g_autofree GsNode **in = g_new0 (GsNode *, node->n_inputs + GS_ONNX_MIN_SLOTS);
  g_autofree GsNode **out = g_new0 (GsNode *, node->n_outputs + GS_ONNX_MIN_SLOTS);
  GsOnnxOp op = *context;

  for (gsize i = 0; i < node->n_inputs; i++)
    in[i] = look_up (op.scope, node->inputs[i]);
  if (sketch_node (context, node, in))
    return;
  grant_folds (op.import);
  op.node = node;
  op.variant = entry->variant;
  op.in = in;
  op.out = out;
  op.n_in = node->n_inputs;
  op.n_out = node->n_outputs;
  gs_graph_set_layer (op.graph, *node->name || op.n_out == 0 ? node->name : node->outputs[0]);
  for (guint i = 0; i < entry->n_required; i++)
    if (!in[i])
      gs_graph_fail (op.graph, GS_ERROR_INVALID, "input %u is missing", i + 1);
  op.x = in[0];
  if (!op.graph->error && op.n_out > 0)
    out[0] = entry->lower (&op);
  for (guint i = 0; i < op.n_out; i++) {
    if (*node->outputs[i] && out[i])
      g_hash_table_insert (op.scope->values, node->outputs[i], out[i]);
    else if (*node->outputs[i])
      gs_graph_fail (op.graph, GS_ERROR_UNSUPPORTED, "output %u is unsupported", i + 1);
  }
  gs_import_blame (op.import, entry->name);
}

/* A node on the walk, and how many of its inputs are known to be there. */
typedef struct {
  const GsOnnx__Node *node;
  gsize n_ready;
  gboolean entered;
} Visit;

/* Builds @first after the nodes that it depends on. Graphs are meant to be sorted, but edited ones
 * often are not. */
static void
build_in_order (const GsOnnxOp *context, Visit *first, GHashTable *makers)
{
  g_autoptr (GPtrArray) stack = g_ptr_array_new ();

  first->entered = TRUE;
  g_ptr_array_add (stack, first);
  while (stack->len > 0 && !context->graph->error) {
    Visit *top = stack->pdata[stack->len - 1];

    if (top->n_ready == top->node->n_inputs) {
      build_node (context, top->node);
      g_ptr_array_remove_index (stack, stack->len - 1);
      continue;
    }

    const char *name = top->node->inputs[top->n_ready++];
    if (!*name || look_up (context->scope, name))
      continue;

    Visit *maker = g_hash_table_lookup (makers, name);
    if (!maker || maker->entered) {
      fail_undefined (context->graph, name);
      return;
    }
    maker->entered = TRUE;
    g_ptr_array_add (stack, maker);
  }
}

static void
build_nodes (const GsOnnxOp *context, const GsOnnx__Graph *graph)
{
  g_autoptr (GHashTable) makers = g_hash_table_new (g_str_hash, g_str_equal);
  g_autofree Visit *visits = g_new0 (Visit, graph->n_nodes);

  for (gsize i = 0; i < graph->n_nodes; i++) {
    visits[i].node = graph->nodes[i];
    for (gsize o = 0; o < graph->nodes[i]->n_outputs; o++)
      g_hash_table_insert (makers, graph->nodes[i]->outputs[o], &visits[i]);
  }
  for (gsize i = 0; i < graph->n_nodes && !context->graph->error; i++)
    if (!visits[i].entered)
      build_in_order (context, &visits[i], makers);
}

static void
build_graph (const GsOnnxOp *outer, const GsOnnx__Graph *graph, GsNode **inputs, GsNode **outputs)
{
  g_autoptr (GHashTable) values = g_hash_table_new (g_str_hash, g_str_equal);
  GsOnnxScope scope = { outer->scope, values };
  GsOnnxOp context = *outer;

  context.scope = &scope;
  for (gsize i = 0; inputs && i < graph->n_inputs; i++)
    g_hash_table_insert (values, graph->inputs[i]->name, inputs[i]);
  for (gsize i = 0; i < graph->n_initializers && !context.graph->error; i++) {
    const GsOnnx__Tensor *tensor = graph->initializers[i];

    gs_graph_set_layer (context.graph, tensor->name);
    g_hash_table_insert (values, tensor->name, gs_onnx_build_tensor (context.graph, tensor));
    gs_import_blame (context.import, "tensor");
  }
  g_hash_table_remove (values, "");
  build_nodes (&context, graph);
  for (gsize i = 0; i < graph->n_outputs; i++)
    if (!(outputs[i] = look_up (&scope, graph->outputs[i]->name)))
      fail_undefined (context.graph, graph->outputs[i]->name);
}

GsNode *
gs_onnx_build_branch (GsOnnxOp *op, const char *name)
{
  const GsOnnx__Graph *branch =
      g_hash_table_lookup (op->file->subgraphs, gs_onnx_attribute (op, name));

  if (!branch || branch->n_outputs != op->n_out)
    return gs_graph_fail (op->graph, GS_ERROR_INVALID, "its %s is missing or does not fit", name);
  if (!op->graph->error)
    build_graph (op, branch, NULL, op->out);
  return op->out[0];
}

void
gs_onnx_build (const GsModelFile *file, GsImport *import)
{
  g_autoptr (GHashTable) unrounded = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  g_autoptr (GHashTable) sequences = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  const GsOnnxFile *onnx = file->contents;
  GsOnnxOp context = {
    .import = import,
    .graph = import->graph,
    .file = onnx,
    .opset = onnx->opset,
    .unrounded = unrounded,
    .sequences = sequences,
  };

  build_graph (&context, onnx->model->graph, import->inputs, import->outputs);

  /* With more inputs, an output may feed one of them, which takes the stored integers. */
  for (guint i = 0; import->real_outputs && file->inputs->len == 1 && i < file->outputs->len; i++) {
    const GsOnnxQuantised *q = g_hash_table_lookup (unrounded, import->outputs[i]);
    if (q && !import->graph->error)
      import->outputs[i] = gs_lower_quantised_range (
          import->graph, q->x, q->scale, q->zero_point, import->outputs[i]->type);
  }
}
