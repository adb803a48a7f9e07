#include "nn/exec/gpu/precision.h"

#include "base/cache.h"
#include "device/source.h"
#include "nn/exec/gpu/lower.h"

#include <math.h>

/* Real pictures may go well past the test picture, so this leaves a factor of 16 below overflow. */
#define MAX_PEAK 4096.0

/* Logits this large are rounded to 1/32, which moves probabilities by percents. */
#define MAX_LOGIT 32.0

/* Below this, most values are subnormal. */
#define MIN_RMS (1.0 / 8192)

/* Variation that is a smaller part of the values than this drowns in their rounding. */
#define MIN_VARIATION (1.0 / 64)

#define SURVEY_GROUPS 32
#define SURVEY_THREADS (32 * SURVEY_GROUPS)

/* ---- The test picture ---- */

static double
noise (guint32 a, guint32 b, guint32 c)
{
  guint32 bits = (a * 0x9e3779b1U) ^ (b * 0x85ebca77U) ^ (c * 0xc2b2ae3dU);

  bits = (bits ^ bits >> 15) * 0x2c1b3c6dU;
  return (double) ((bits ^ bits >> 13) & 0xffff) / 0xffff;
}

/* Coloured blocks of several sizes, from 0 to 1: flat areas, edges and grain, as in a photo. */
static double
test_picture (guint32 y, guint32 x, guint32 c)
{
  const double sum = 0.7 * noise (y / 61, x / 53, 7) + 0.4 * noise (y / 23, x / 29, c) +
      0.2 * noise (y / 5, x / 7, c + 3) + 0.1 * noise (y, x, c + 11);

  return CLAMP (sum - 0.2, 0, 1);
}

static gboolean
is_state (const GsGraph *graph, guint input)
{
  for (guint i = 0; i < graph->states->len; i++) {
    if (g_array_index (graph->states, GsState, i).input == input)
      return TRUE;
  }
  return FALSE;
}

/* Only the first item of a batch is shown it and measured, so that it is judged as if alone. */
static gboolean
write_test_picture (const GsLauncher *launcher, const GsPort *port, GsQueue *queue, GError **error)
{
  const GsNode *node = port->node;
  const guint batch = launcher->graph->batch;
  const gsize count = gs_shape_count (&node->shape) / batch, channels = gs_node_channels (node);
  const gsize width = node->shape.rank > 1 ? node->shape.dims[node->shape.rank - 2] : 1;
  const double range = port->high > port->low ? port->high - port->low : 1;
  GsBinding binding = { .name = port->name, .shape = node->shape };
  g_autofree float *values = g_try_new (float, count);

  if (!values)
    return gs_fail (error, GS_ERROR_NO_MEMORY, "no memory for the input %s", port->name);
  for (gsize i = 0; i < count; i++) {
    const gsize row = i / channels;

    values[i] = (float) (port->low + range * test_picture (row / width, row % width, i % channels));
  }
  gs_launcher_locate (launcher, node, &binding);
  binding.shape.dims[0] /= (int) batch;
  binding.size /= batch;
  return gs_binding_write (&binding, queue, GS_TYPE_F32, values, error);
}

/* ---- Measuring ---- */

/* As nn/survey.cl writes it. */
typedef struct {
  float peak, energy, variation, unused;
} Measures;

static gboolean
measure_step (const GsLauncher *launcher, GsQueue *queue, GsKernel *kernel, const GsBuffer *results,
    guint step, GError **error)
{
  const GsNode *node = gs_schedule_step (launcher->schedule, step)->root;
  GsBinding binding;

  if (!node)
    return TRUE;
  gs_launcher_locate (launcher, node, &binding);

  const guint32 values[] = { step * SURVEY_THREADS, binding.offset / 16,
    binding.type == GS_TYPE_F16, gs_node_rows (node) / launcher->schedule->values[node->id].items,
    gs_node_channels (node), gs_node_pitch (node) };
  GsArg args[2 + G_N_ELEMENTS (values)] = { GS_ARG_BUFFER (launcher->arena),
    GS_ARG_BUFFER (results) };

  for (guint i = 0; i < G_N_ELEMENTS (values); i++)
    args[2 + i] = GS_ARG_VALUE (values[i]);
  return gs_queue_launch (
      queue, kernel, (GsGrid){ SURVEY_GROUPS, 1, 1 }, args, G_N_ELEMENTS (args), error);
}

/* Runs the test picture, and leaves the arena as zeros. Returns SURVEY_THREADS measures a step. */
static Measures *
measure (const GsLauncher *launcher, GError **error)
{
  const GsGraph *graph = launcher->graph;
  const guint steps = launcher->schedule->steps->len;
  const gsize size = sizeof (Measures) * steps * SURVEY_THREADS;
  g_autofree Measures *measures = g_try_malloc (size);
  g_autoptr (GsKernel) kernel = gs_kernel_new (launcher->programs[0], "survey", 32, 1, error);
  g_autoptr (GsBuffer) results = kernel ? gs_buffer_new (launcher->device, size, error) : NULL;
  g_autoptr (GsQueue) queue = results ? gs_queue_new (launcher->device, error) : NULL;
  gboolean ok = queue && gs_queue_zero (queue, results, 0, size, error) &&
      (measures || gs_fail (error, GS_ERROR_NO_MEMORY, "no memory to measure the network"));

  for (guint i = 0; ok && i < graph->inputs->len; i++)
    ok = is_state (graph, i) ||
        write_test_picture (launcher, gs_graph_input (graph, i), queue, error);
  for (guint i = 0; ok && i < steps; i++) {
    ok = gs_launcher_launch (launcher, queue, i, error) &&
        measure_step (launcher, queue, kernel, results, i, error);
  }
  ok = ok && gs_queue_download (queue, measures, results, 0, size, error) &&
      gs_queue_zero (queue, launcher->arena, 0, launcher->arena->size, error) &&
      gs_queue_finish (queue, error);
  return ok ? g_steal_pointer (&measures) : NULL;
}

/* ---- Judging ---- */

/* As in attention. A softmax over classes only ranks them, and rounding keeps their order. */
static gboolean
feeds_inner_softmax (const GsSchedule *schedule, const GsValue *value)
{
  for (const GSList *link = value->users; link; link = link->next) {
    const GsNode *user = link->data;

    if (user->op == GS_OP_SOFTMAX && schedule->values[user->id].users)
      return TRUE;
  }
  return FALSE;
}

/* Attention gives means, which are as flat as its weights are even. What tells the tokens apart
 * goes past it, to the sum that it joins. */
static gboolean
is_attended (const GsNode *node)
{
  while (node->op == GS_OP_RESHAPE || node->op == GS_OP_COPY)
    node = node->inputs[0];
  return node->op == GS_OP_ATTENTION;
}

/* In fp16 a tensor that is all zeros or all alike may have lost everything; in fp32 it is what it
 * seems, and has nothing to lose. */
static gboolean
is_at_risk (const GsSchedule *schedule, const GsNode *node, const Measures *shares)
{
  const GsValue *value = &schedule->values[node->id];
  const double nothing = schedule->target.half ? -1 : 0;
  const int rows = gs_node_rows (node) / value->items;
  double peak = 0, energy = 0, variation = 0;

  for (int i = 0; i < SURVEY_THREADS; i++) {
    peak = MAX (peak, shares[i].peak);
    energy += shares[i].energy;
    variation += shares[i].variation;
  }
  if (!isfinite (energy) || peak > (feeds_inner_softmax (schedule, value) ? MAX_LOGIT : MAX_PEAK))
    return TRUE;
  /* An output that is faint or flat says only that the picture holds no object. */
  if (!value->users)
    return FALSE;
  return (energy > nothing && energy < MIN_RMS * MIN_RMS * rows * gs_node_channels (node)) ||
      (variation > nothing && rows > 1 && !is_attended (node) &&
          variation < MIN_VARIATION * MIN_VARIATION * energy);
}

/* Sets risky[id] for each stored node at risk, and @any if there is one. */
static gboolean
find_risks (const GsLauncher *launcher, guint8 *risky, gboolean *any, GError **error)
{
  const GsSchedule *schedule = launcher->schedule;
  g_autofree Measures *measures = measure (launcher, error);

  *any = FALSE;
  for (guint i = 0; measures && i < schedule->steps->len; i++) {
    const GsNode *node = gs_schedule_step (schedule, i)->root;

    if (node && !gs_node_needs_fp32 (node)) {
      risky[node->id] = is_at_risk (schedule, node, measures + (gsize) i * SURVEY_THREADS);
      *any |= risky[node->id];
    }
  }
  return measures != NULL;
}

/* The fp16 launcher, which is needed anyway, shows whether there is any doubt. Only then is an fp32
 * one built, with every tensor stored, to tell which. */
static gboolean
survey (const GsLauncher *launcher, const char *key, guint8 *risky, GError **error)
{
  GsTarget exact = launcher->schedule->target;
  gboolean any;

  if (!find_risks (launcher, risky, &any, error))
    return FALSE;
  if (!any)
    return TRUE;
  exact.half = exact.epilogues = exact.inlining = FALSE;

  g_autoptr (GsLauncher) plain =
      gs_launcher_new (launcher->device, launcher->graph, &exact, key, error);

  return plain && find_risks (plain, risky, &any, error);
}

static gboolean
mark (GsGraph *graph, const guint8 *risky)
{
  gboolean any = FALSE;

  for (guint id = 0; id < graph->nodes->len; id++) {
    gs_graph_node (graph, id)->precise |= risky[id];
    any |= risky[id];
  }
  gs_gpu_spread_precision (graph);
  for (guint i = 0; i < graph->states->len; i++) {
    const GsState state = g_array_index (graph->states, GsState, i);

    gs_graph_input (graph, state.input)->node->precise |=
        gs_graph_output (graph, state.output)->node->precise;
  }
  return any;
}

/* The verdict holds for one graph and one range of inputs, on one device. */
static char *
verdict_key (const GsExecutorSetup *setup, const GsTarget *target)
{
  g_autofree char *settings = gs_target_print (target);
  g_autoptr (GString) ranges = g_string_new (NULL);

  for (guint i = 0; i < setup->graph->inputs->len; i++) {
    gs_source_append_float (ranges, gs_graph_input (setup->graph, i)->low);
    gs_source_append_float (ranges, gs_graph_input (setup->graph, i)->high);
  }
  return gs_cache_key ("fp16 risks " GS_VERSION, setup->key, settings, ranges->str,
      gs_device_get_info (setup->device)->name, NULL);
}

GsLauncher *
gs_launcher_new_guarded (
    const GsExecutorSetup *setup, GsGraph *graph, const GsTarget *target, GError **error)
{
  const guint count = graph->nodes->len;
  g_autofree char *key = verdict_key (setup, target);
  g_autoptr (GBytes) verdict = setup->graph->key ? gs_cache_load (key) : NULL;
  g_autoptr (GsLauncher) launcher = NULL;

  if (!verdict || g_bytes_get_size (verdict) != count) {
    guint8 *risky = g_malloc0 (count);

    g_clear_pointer (&verdict, g_bytes_unref);
    verdict = g_bytes_new_take (risky, count);
    launcher = gs_launcher_new (setup->device, graph, target, setup->key, error);
    if (!launcher || !survey (launcher, setup->key, risky, error))
      return NULL;
    if (setup->graph->key)
      gs_cache_store (key, verdict);
  }
  if (mark (graph, g_bytes_get_data (verdict, NULL))) {
    g_clear_pointer (&launcher, gs_launcher_free);
    return gs_launcher_new (setup->device, graph, target, key, error);
  }
  return launcher ? g_steal_pointer (&launcher)
                  : gs_launcher_new (setup->device, graph, target, setup->key, error);
}
