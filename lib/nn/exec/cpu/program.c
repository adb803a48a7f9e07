#include "nn/exec/cpu/program.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define ALIGNMENT 64
#define HUGE_PAGE ((gsize) 2 << 20)
#define MAX_TOTAL_ROWS (1 << 24) /* each costs the schedule some tens of bytes */

/* Where a layer may choose, rows hold about this many floats: enough to bury the cost of a call,
 * and few enough for the first-level cache. */
#define ROW_FLOATS 4096
/* Whole tiles of every height. */
#define WIDTH_UNIT 24

gboolean
gs_cpu_check_limit (GsCpuProgram *program, const char *what, guint64 count, guint64 limit)
{
  if (count > limit && !program->error)
    g_set_error (&program->error, GS_ERROR, GS_ERROR_UNSUPPORTED,
        "layer '%s' brings the %s to %" G_GUINT64_FORMAT
        ", past the CPU's limit of %" G_GUINT64_FORMAT,
        program->node->name, what, count, limit);
  return !program->error;
}

gpointer
gs_cpu_allocate (GsCpuProgram *program, gsize size)
{
  gpointer memory = g_malloc0 (size + GS_CPU_SLACK * sizeof (float));
  g_ptr_array_add (program->memory, memory);
  return memory;
}

void
gs_cpu_clear_memory (gpointer memory, gsize size)
{
  const gsize skipped = -(guintptr) memory % HUGE_PAGE;

  if (size >= skipped + HUGE_PAGE)
    madvise ((guint8 *) memory + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
  memset (memory, 0, size);
}

typedef struct {
  gsize count;
  GsCpuFillFunc fill;
  gconstpointer data;
} Recipe;

static gpointer
make_shared (gpointer data, GError **error)
{
  const Recipe *recipe = data;
  gsize size = (recipe->count + GS_CPU_SLACK) * sizeof (float);
  gpointer floats = NULL;
  if (size > GS_MAX_CONSTANT_BYTES ||
      posix_memalign (&floats, size < HUGE_PAGE ? ALIGNMENT : HUGE_PAGE, size) != 0) {
    g_set_error (error, GS_ERROR, GS_ERROR_NO_MEMORY,
        "out of memory for %" G_GSIZE_FORMAT " bytes of weights", size);
    return NULL;
  }
  gs_cpu_clear_memory (floats, size);
  if (recipe->fill && !recipe->fill (floats, recipe->data, error))
    g_clear_pointer (&floats, free);
  return floats;
}

static const float *
acquire_shared (GsCpuProgram *program, const char *key, Recipe recipe)
{
  if (program->error)
    return NULL;
  float *floats = gs_shared_table_acquire (gs_device_get_shared (program->setup.device), key,
      make_shared, &recipe, free, &program->error);
  if (floats)
    g_ptr_array_add (program->shared, floats);
  return floats;
}

const float *
gs_cpu_share (GsCpuProgram *program, const GsNode *node, const char *tag, gsize count,
    GsCpuFillFunc fill, gconstpointer data)
{
  g_autofree char *key =
      g_strdup_printf ("%s/%s/%u/%d/%u/%s", program->setup.key, gs_isa_name (program->tuning.isa),
          program->tuning.skip, program->setup.engine, node->id, tag);
  program->weight_bytes += count * sizeof (float);
  return acquire_shared (program, key, (Recipe){ count, fill, data });
}

static gboolean
copy_constant (float *to, gconstpointer data, GError **error)
{
  const GsNode *constant = data;
  memcpy (to, gs_node_floats (constant), gs_shape_count (&constant->shape) * sizeof (float));
  return TRUE;
}

const float *
gs_cpu_share_constant (GsCpuProgram *program, const GsNode *constant)
{
  return gs_cpu_share (
      program, constant, "plain", gs_shape_count (&constant->shape), copy_constant, constant);
}

const float *
gs_cpu_share_zeros (GsCpuProgram *program, gsize count)
{
  count = (gsize) 1 << g_bit_storage (MAX (count, ROW_FLOATS) - 1);
  g_autofree char *key = g_strdup_printf ("cpu-zeros/%" G_GSIZE_FORMAT, count);
  return acquire_shared (program, key, (Recipe){ .count = count });
}

GsCpuValue *
gs_cpu_value (GsCpuProgram *program, const GsNode *node)
{
  if (!program->values[node->id]) {
    GsCpuValue *value = program->values[node->id] = gs_cpu_new (program, GsCpuValue, 1);
    value->size = gs_shape_count (&node->shape);
    value->is_port = node->op == GS_OP_INPUT;
    if (node->op == GS_OP_CONSTANT)
      value->data = (float *) gs_cpu_share_constant (program, node);
  }
  return program->values[node->id];
}

GsCpuLayer *
gs_cpu_append_layer (GsCpuProgram *program, gsize struct_size, const GsCpuLayerClass *klass,
    gsize size, gsize row_size)
{
  GsCpuLayer *layer = gs_cpu_allocate (program, struct_size);
  GsCpuValue *output = gs_cpu_new (program, GsCpuValue, 1);
  row_size = MIN (row_size, size);
  *output = (GsCpuValue){
    .size = size, .row_size = row_size, .rows = gs_cpu_ceil_div (size, row_size), .maker = layer
  };
  *layer = (GsCpuLayer){ .klass = klass,
    .kernels = program->kernels,
    .output = output,
    .block = 1,
    .height = output->rows,
    .repeat = 1,
    .row_cycles = 2.0 * row_size / program->kernels->lanes,
    .node = program->node,
    .index = program->layers->len };
  g_ptr_array_add (program->layers, layer);
  program->total_rows += output->rows;
  gs_cpu_check_limit (program, "network's rows", program->total_rows, MAX_TOTAL_ROWS);
  return layer;
}

int
gs_cpu_layer_read (
    GsCpuProgram *program, GsCpuLayer *layer, GsCpuValue *value, GsCpuRead read, gsize row_size)
{
  guint n = layer->n_operands++;
  if ((n & (n - 1)) == 0) {
    GsCpuOperand *grown = gs_cpu_new (program, GsCpuOperand, MAX (2 * n, 1));
    layer->operands = n ? memcpy (grown, layer->operands, n * sizeof *grown) : grown;
  }
  layer->operands[n] = (GsCpuOperand){ value, read, MIN (row_size, value->size),
    read == GS_CPU_READ_SPREAD ? G_MAXINT : 0 };
  value->n_uses++;
  return n;
}

void
gs_cpu_layer_set_pixels (GsCpuProgram *program, GsCpuLayer *layer, int channels, int repeat)
{
  layer->channels = channels;
  layer->repeat = repeat;
  layer->width = layer->output->row_size / channels / repeat;
  /* Half-empty AVX-512 vectors are no faster than full AVX2 ones, and their stores overlap. */
  if (program->tuning.isa == GS_ISA_AVX512 && channels * repeat <= layer->kernels->lanes / 2)
    layer->kernels = GS_ISA_SELECT (gs_cpu_kernels, GS_ISA_AVX2);
}

static void
find_reach (GsCpuLayer *layer, int n_blocks, int input_rows)
{
  int end = 0;
  for (int block = 0; block < n_blocks; block++) {
    int first = input_rows;
    for (int tap = 0; tap < layer->window_taps; tap++) {
      int row = layer->window[block * layer->window_taps + tap];
      first = row < 0 ? first : MIN (first, row);
      end = MAX (end, row + 1);
    }
    layer->reach[block] = (GsCpuSpan){ first, end };
  }
  for (int block = n_blocks - 2; block >= 0; block--)
    layer->reach[block].first = MIN (layer->reach[block].first, layer->reach[block + 1].first);
}

void
gs_cpu_layer_read_window (
    GsCpuProgram *program, GsCpuLayer *layer, const GsNode *input, int taps, GsCpuTapFunc func)
{
  gs_cpu_layer_read (program, layer, gs_cpu_value (program, input), GS_CPU_READ_WINDOW,
      gs_shape_span (&input->shape, 2, 4));
  gs_cpu_layer_set_window (program, layer, &input->shape, taps, func);
}

void
gs_cpu_layer_set_window (
    GsCpuProgram *program, GsCpuLayer *layer, const GsShape *shape, int taps, GsCpuTapFunc func)
{
  int height = shape->dims[1], out_height = layer->output->rows / shape->dims[0];
  layer->height = out_height;
  int n_blocks = gs_cpu_count_blocks (layer);
  if (!gs_cpu_check_limit (program, "window's rows", (gsize) n_blocks * taps, GS_CPU_MAX_TABLE))
    return;

  layer->window_taps = taps;
  layer->window = gs_cpu_new (program, int, n_blocks *taps);
  layer->reach = gs_cpu_new (program, GsCpuSpan, n_blocks);
  for (int i = 0; i < n_blocks * taps; i++) {
    int y = gs_cpu_block_start (layer, i / taps);
    gint64 row = func (layer, y % out_height, i % taps);
    layer->window[i] = row >= 0 && row < height ? y / out_height * height + row : -1;
  }
  find_reach (layer, n_blocks, shape->dims[0] * height);
}

int
gs_cpu_pick_width (
    const GsCpuProgram *program, const GsCpuValue *input, gsize channels, gsize out_channels)
{
  gsize pixels = input->size / channels, widest = MAX (channels, out_channels);
  gsize own = MAX (ROW_FLOATS / widest / WIDTH_UNIT * WIDTH_UNIT, WIDTH_UNIT / 2);

  /* Rows can only be streamed between layers that cut them alike: the maker, or else a window. */
  const GsShape *shape = &program->node->shape;
  gsize candidates[] = {
    input->row_size % channels == 0 ? input->row_size / channels : 0,
    shape->rank == 4 && gs_shape_span (shape, 0, 3) == pixels ? shape->dims[2] : 0,
  };
  for (guint i = 0; i < G_N_ELEMENTS (candidates); i++) {
    gsize width = candidates[i];
    if (width >= 4 && (width <= own || pixels / width >= 8))
      return width;
  }
  return MIN (own, pixels);
}

const float *const *
gs_cpu_get_window (const GsCpuLayer *layer, const GsCpuBand *band, int block)
{
  const int *rows = layer->window + block * layer->window_taps;
  for (int tap = 0; tap < layer->window_taps; tap++)
    band->window[tap] = rows[tap] < 0 ? NULL : gs_cpu_get_input (layer, band, 0, rows[tap]);
  return band->window;
}

void
gs_cpu_get_target (const GsCpuLayer *layer, const GsCpuBand *band, int y, GsCpuTarget *target)
{
  const GsCpuValue *output = layer->output;
  target->data = gs_cpu_get_output (layer, band, y);
  target->channels = target->stride = layer->channels * layer->repeat;
  target->width =
      y < output->rows - 1 ? layer->width : (int) gs_cpu_row_size (output, y) / target->stride;
  target->n_steps = layer->n_steps;
  for (int i = 0; i < layer->n_steps; i++) {
    const GsCpuLayerStep *step = &layer->steps[i];
    target->steps[i] = step->step;
    if (step->operand >= 0)
      target->steps[i].operand = gs_cpu_get_input (layer, band, step->operand, y);
  }
}

void
gs_cpu_target_narrow (GsCpuTarget *target, int channel, int channels, int x, int x_step)
{
  target->data += x * target->stride + channel;
  target->width = x_step == 1 ? target->width - x : gs_cpu_ceil_div (target->width - x, x_step);
  target->channels = channels;
  target->stride *= x_step;
  for (int i = 0; i < target->n_steps; i++) {
    GsCpuStep *step = &target->steps[i];
    if (step->operand)
      step->operand += x * step->stride + channel;
    step->stride *= x_step;
  }
}
