/* Convolutions in integers, where the input and each output's weights have few levels. One layer
 * narrows the input's rows to words and pads them, and the next multiplies them. */
#include "nn/exec/cpu/layers/layers.h"
#include "nn/ir/levels.h"

#include <math.h>

/* So many products of two 9-bit numbers fit a sum, with room for its corrections. */
#define MAX_DEPTH 8192
#define MIN_DEPTH 16

/* How a convolution's input is held. */
typedef struct {
  const GsCpuIntegerKernels *kernels;
  double step;
  int zero;      /* what stands for it */
  guint32 zeros; /* a word of that */
  int channels, words;
  int before, after; /* pixels of padding */
} Format;

typedef struct {
  GsCpuLayer layer;
  Format format;
  GsCpuPart *parts; /* one for each operand */
} Narrow;

typedef struct {
  GsCpuLayer layer;
  Format format;
  const GsLevels *levels; /* of each output's weights */
  GsCpuSource source;
  GsCpuIntegerWeights weights;
  const float *outside; /* a row of zeros */
} Integer;

static void
fill_words (float *to, gsize count, guint32 word)
{
  for (gsize i = 0; i < count; i++)
    memcpy (to + i, &word, sizeof word);
}

static void
run_narrow (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  const Narrow *self = (const Narrow *) layer;
  const Format *format = &self->format;
  const GsCpuIntegerKernels *kernels = format->kernels;
  const gsize words = format->words;
  const gsize width = gs_cpu_row_size (layer->output, y) / words - format->before - format->after;
  float *out = gs_cpu_get_output (layer, band, y), *to = out + format->before * words;

  fill_words (out, format->before * words, format->zeros);
  fill_words (to + width * words, format->after * words, format->zeros);
  for (guint i = 0; i < layer->n_operands; i++) {
    const GsCpuPart part = self->parts[i];
    const float *in = gs_cpu_get_input (layer, band, i, y);

    if (layer->n_operands == 1 && part.channels == part.stride)
      kernels->narrow (
          to, in, (GsCpuLines){ width, part.channels }, 1 / format->step, format->zero);
    else
      kernels->narrow_part (to, words, in, part, width, 1 / format->step, format->zero);
    to += part.channels / kernels->per_word;
  }
}

static void
run_integer (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  const Integer *self = (const Integer *) layer;
  GsCpuSource source = self->source;
  GsCpuTarget target;

  source.rows = band->window;
  if (layer->window)
    gs_cpu_get_window (layer, band, y);
  else
    band->window[0] = gs_cpu_get_input (layer, band, 0, y);
  for (int r = 0; r < source.n_rows; r++)
    band->window[r] = band->window[r] ? band->window[r] : self->outside;
  gs_cpu_get_target (layer, band, y, &target);
  self->format.kernels->convolve (&source, &self->weights, &target, band->scratch);
}

/* What must be taken from weights of these levels, for them to fit a signed element. */
static int
find_offset (const Format *format, GsLevels levels)
{
  return format->kernels->per_word == 4 && (levels.low < G_MININT8 || levels.high > G_MAXINT8)
      ? levels.low - G_MININT8
      : 0;
}

static void
set_element (const Format *format, float *words, gsize tap, int channel, int value)
{
  const gint16 wide = value;
  const gint8 byte = value;
  const gsize size = sizeof (float) / format->kernels->per_word;

  memcpy ((guint8 *) (words + tap * format->words) + channel * size,
      size == 1 ? (gconstpointer) &byte : &wide, size);
}

/* Where each part of the weights starts, in words. */
typedef struct {
  gsize depth, ones, starts, offsets, scales, end;
} Layout;

static Layout
lay_out (const Integer *self)
{
  const gsize channels = self->layer.channels;
  Layout at = { .depth = (gsize) self->source.n_rows * self->source.taps * self->format.words };

  at.ones = gs_cpu_packed_size (self->layer.kernels, at.depth, channels);
  at.starts = at.ones + gs_cpu_packed_size (self->layer.kernels, at.depth, 1);
  at.offsets = at.starts + channels;
  at.scales = at.offsets + channels;
  at.end = at.scales + channels;
  return at;
}

static gboolean
pack_weights (float *to, gconstpointer data, GError **error)
{
  const Integer *self = data;
  const Format *format = &self->format;
  const Layout at = lay_out (self);
  const gsize outputs = self->layer.channels, taps = at.depth / format->words;
  const float *weight = gs_node_floats (self->layer.node->inputs[GS_CONV_WEIGHTS]);
  g_autofree float *plain = g_try_new0 (float, (outputs + 1) * at.depth);
  GsCpuKernels panels = *self->layer.kernels;

  if (!plain)
    return gs_fail (error, GS_ERROR_NO_MEMORY, "out of memory for packing weights");
  for (gsize o = 0; o < outputs; o++) {
    const gint32 offset = find_offset (format, self->levels[o]);
    const double per_step = 1 / self->levels[o].step;
    gint32 start = 0;

    for (gsize tap = 0; tap < taps; tap++) {
      for (int i = 0; i < format->channels; i++) {
        const int level = lrint (*weight++ * per_step);
        set_element (format, plain + o * at.depth, tap, i, level - offset);
        start -= format->zero * level;
      }
    }
    memcpy (to + at.starts + o, &start, sizeof start);
    memcpy (to + at.offsets + o, &offset, sizeof offset);
    to[at.scales + o] = format->step * self->levels[o].step;
  }
  for (gsize i = 0; i < taps * format->channels; i++)
    set_element (format, plain + outputs * at.depth, i / format->channels, i % format->channels, 1);

  panels.panel_vectors = format->kernels->panel_vectors;
  gs_cpu_pack (&panels, to, &(GsCpuMatrix){ plain, at.depth, outputs, 1, at.depth });
  gs_cpu_pack (
      &panels, to + at.ones, &(GsCpuMatrix){ plain + outputs * at.depth, at.depth, 1, 1, 1 });
  return TRUE;
}

static void
share_weights (GsCpuProgram *program, Integer *self)
{
  const GsNode *node = self->layer.node;
  const Layout at = lay_out (self);
  g_autofree char *tag = g_strdup_printf ("integers-%d", self->format.kernels->per_word);
  const float *all = gs_cpu_share (program, node, tag, at.end, pack_weights, self);
  gboolean has_offsets = FALSE;

  if (!all)
    return;
  for (int o = 0; o < self->layer.channels; o++)
    has_offsets |= find_offset (&self->format, self->levels[o]) != 0;
  self->weights = (GsCpuIntegerWeights){
    .panels = all,
    .ones = has_offsets ? all + at.ones : NULL,
    .starts = all + at.starts,
    .offsets = all + at.offsets,
    .scales = all + at.scales,
    .bias = gs_cpu_share_constant (program, node->inputs[GS_CONV_BIAS]),
  };
  self->layer.weight_bytes = at.end * sizeof (float);
}

static gboolean
choose_format (const GsCpuProgram *program, const GsNode *node, Format *format)
{
  const GsNode *input = node->inputs[GS_CONV_INPUT];
  const GsWindow *window = &node->params.window;
  const gsize depth = gs_shape_span (&node->inputs[GS_CONV_WEIGHTS]->shape, 1, 4);
  const gboolean stress = program->tuning.stress;
  GsLevels levels;

  /* Padding is multiplied like the rest, so there must be little of it. */
  if (program->tuning.skip & GS_CPU_OPTIMISE_INTEGERS ||
      !gs_device_is_cpu (program->setup.device) || node->op != GS_OP_CONV ||
      node->params.groups > 1 || depth > MAX_DEPTH || (depth < MIN_DEPTH && !stress) ||
      window->pad_begin[1] + window->pad_end[1] > input->shape.dims[2] + 2 ||
      !gs_node_find_levels (input, &levels) || MAX (-levels.low, levels.high) > G_MAXUINT8)
    return FALSE;

  const gboolean bytes = program->tuning.byte_products && levels.high - levels.low <= G_MAXUINT8;
  const GsCpuIntegerKernels *kernels = bytes
      ? GS_ISA_SELECT (gs_cpu_byte_kernels, program->tuning.isa)
      : GS_ISA_SELECT (gs_cpu_short_kernels, program->tuning.isa);
  const int zero = bytes ? kernels->least - levels.low : 0;
  *format = (Format){ kernels, levels.step, zero, (guint8) zero * 0x01010101u, input->shape.dims[3],
    gs_cpu_ceil_div (input->shape.dims[3], kernels->per_word), window->pad_begin[1],
    window->pad_end[1] };
  return kernels->gain > 1 || stress;
}

static const GsLevels *
find_weights_levels (GsCpuProgram *program, const GsNode *weights)
{
  const gsize depth = gs_shape_span (&weights->shape, 1, 4);
  GsLevels *levels = gs_cpu_new (program, GsLevels, weights->shape.dims[0]);

  for (int o = 0; o < weights->shape.dims[0]; o++) {
    if (!gs_values_find_levels (gs_node_floats (weights) + o * depth, depth, &levels[o]))
      return NULL;
  }
  return levels;
}

/* Reads through up to @depth slices and joins, where their parts are whole vectors. */
static void
read_part (
    GsCpuProgram *program, Narrow *self, GsCpuValue *x, GsCpuPart part, gsize width, int depth)
{
  const GsCpuPart *inner =
      depth > 0 && part.channels == part.stride ? gs_cpu_get_parts (x, part.channels) : NULL;

  for (guint i = 0; inner && i < x->maker->n_operands; i++)
    inner = inner[i].channels % program->kernels->lanes == 0 ? inner : NULL;
  for (guint i = 0; inner && i < x->maker->n_operands; i++)
    read_part (program, self, x->maker->operands[i].value, inner[i], width, depth - 1);
  if (!inner)
    self->parts[gs_cpu_layer_read (
        program, &self->layer, x, GS_CPU_READ_ROW, width * part.stride)] = part;
}

static GsCpuValue *
add_narrow (GsCpuProgram *program, GsCpuValue *x, const Format *format, gsize width)
{
  static const GsCpuLayerClass klass = { .name = "narrow", .run = run_narrow };
  const gsize pixels = x->size / format->channels, padding = format->before + format->after;
  Narrow *self = gs_cpu_add_layer (program, Narrow, &klass,
      (pixels + pixels / width * padding) * format->words, (width + padding) * format->words);

  self->format = *format;
  self->layer.row_cycles = 1.5 * width * format->channels / program->kernels->lanes;
  self->parts = gs_cpu_new (program, GsCpuPart, format->channels / program->kernels->lanes + 1);
  read_part (program, self, x, (GsCpuPart){ format->channels, 0, format->channels }, width, 2);
  return self->layer.output;
}

static gint64
find_tap_row (const GsCpuLayer *layer, int y, int tap)
{
  const GsWindow *window = &layer->node->params.window;
  return (gint64) y * window->stride[0] + (gint64) tap * window->dilation[0] - window->pad_begin[0];
}

double
gs_cpu_integer_gain (const GsCpuProgram *program, const GsNode *node)
{
  Format format;
  return choose_format (program, node, &format) ? format.kernels->gain : 1;
}

GsCpuValue *
gs_cpu_lower_integer (GsCpuProgram *program, const GsNode *node)
{
  static const GsCpuLayerClass klass = { .name = "integer", .run = run_integer };
  const GsNode *input = node->inputs[GS_CONV_INPUT];
  const GsWindow *window = &node->params.window;
  const GsLevels *levels;
  Format format;

  if (!choose_format (program, node, &format) ||
      !(levels = find_weights_levels (program, node->inputs[GS_CONV_WEIGHTS])))
    return NULL;

  GsCpuValue *x = gs_cpu_value (program, input);
  const gboolean pointwise = gs_window_is_pointwise (window);
  const gsize channels = node->shape.dims[3];
  const int width =
      pointwise ? gs_cpu_pick_width (program, x, format.channels, channels) : node->shape.dims[2];
  GsCpuValue *words = add_narrow (program, x, &format, pointwise ? width : input->shape.dims[2]);
  Integer *self =
      gs_cpu_add_layer (program, Integer, &klass, gs_shape_count (&node->shape), width * channels);
  GsCpuLayer *layer = &self->layer;

  gs_cpu_layer_set_pixels (program, layer, channels, 1);
  layer->kernels = program->kernels;
  layer->temporary = width;
  layer->row_cycles = width / format.kernels->gain *
      gs_cpu_dense_cycles (
          layer->kernels, gs_shape_span (&node->inputs[GS_CONV_WEIGHTS]->shape, 1, 4), channels);
  self->format = format;
  self->levels = levels;
  self->source = (GsCpuSource){ .n_rows = window->kernel[0],
    .channels = format.words,
    .stride = format.words,
    .taps = window->kernel[1],
    .step = window->stride[1],
    .dilation = window->dilation[1] };
  share_weights (program, self);
  if (pointwise) {
    gs_cpu_layer_read (program, layer, words, GS_CPU_READ_ROW, words->row_size);
    return layer->output;
  }

  float *outside = gs_cpu_new (program, float, words->row_size);
  fill_words (outside, words->row_size, format.zeros);
  self->outside = outside;
  gs_cpu_layer_read (program, layer, words, GS_CPU_READ_WINDOW, words->row_size);
  gs_cpu_layer_set_window (program, layer, &input->shape, window->kernel[0], find_tap_row);
  return layer->output;
}
