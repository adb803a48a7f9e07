/* Convolutions, plain and transposed, on the dense and depthwise kernels.
 *
 * The outputs of a transposed convolution fall into stride x stride phases, each a plain
 * convolution with its own taps. The other way round, a few neighbouring outputs with few channels
 * may be made as one wide pixel, which fills the vectors. */
#include "nn/exec/cpu/layers/layers.h"

#include <math.h>

#define MAX_PHASES (1 << 16)

/* The inputs that some outputs read along one axis, for the first of those outputs' periods. */
typedef struct {
  int first, taps, dilation;
} Reach;

typedef struct {
  Reach rows, columns;
  gsize offset, group_size; /* in the weights */
} Phase;

/* How outputs fill the vectors. */
typedef struct {
  int merged; /* neighbours that the weights make as one pixel */
  int sums;   /* partial sums of each, for the narrow kernels; or 1 */
} Form;

typedef struct {
  GsCpuLayer layer;
  Form form;
  GsCpuConvFunc *kernel;
  gboolean depthwise;
  int n_phases[2];
  Phase *phases;
  int groups, group_channels; /* as the kernel is called: a depthwise one takes all at once */
  GsCpuSource source;
  const float *weights, *bias;
} Conv;

static int
common_divisor (int a, int b)
{
  return b == 0 ? a : common_divisor (b, a % b);
}

static Reach
find_reach (const GsNode *node, int axis, int first_out, int n_outs)
{
  const GsWindow *window = &node->params.window;
  int stride = window->stride[axis], low = G_MAXINT, high = G_MININT, spacing = 0;
  for (int out = first_out; out < first_out + n_outs; out++) {
    for (int k = 0; k < window->kernel[axis]; k++) {
      int shift = k * window->dilation[axis] - window->pad_begin[axis];
      if (node->op == GS_OP_DECONV && (out - shift) % stride != 0)
        continue;
      int in = node->op == GS_OP_DECONV ? (out - shift) / stride : out * stride + shift;
      spacing = low > high ? 0 : common_divisor (spacing, ABS (in - low));
      low = MIN (low, in);
      high = MAX (high, in);
    }
  }
  spacing = MAX (spacing, 1);
  return low > high ? (Reach){ 0, 0, 1 } : (Reach){ low, (high - low) / spacing + 1, spacing };
}

/* The kernel's tap that joins an output to tap @tap of @reach, or -1. */
static int
kernel_tap (const GsNode *node, int axis, int out, Reach reach, int tap)
{
  const GsWindow *window = &node->params.window;
  int in = reach.first + tap * reach.dilation, stride = window->stride[axis];
  int shift =
      window->pad_begin[axis] + (node->op == GS_OP_DECONV ? out - in * stride : in - out * stride);
  int k = shift / window->dilation[axis];
  return shift >= 0 && shift % window->dilation[axis] == 0 && k < window->kernel[axis] ? k : -1;
}

static int
period (const GsNode *node, int axis)
{
  return node->op == GS_OP_DECONV ? node->params.window.stride[axis] : 1;
}

/* For one pixel of @channels, or infinite if no kernel has that many sums. */
static double
form_cycles (const GsCpuKernels *kernels, int sums, gsize depth, int channels)
{
  if (sums == 1)
    return gs_cpu_dense_cycles (kernels, depth, channels);
  int vectors = sums * channels / kernels->lanes;
  if (sums * channels % kernels->lanes != 0 || vectors > (sums == 2 ? 3 : 1))
    return INFINITY;
  return gs_cpu_dense_cycles (kernels, depth / sums, sums * channels) - 0.5 * vectors;
}

static Form
pick_form (const GsCpuKernels *kernels, const GsNode *node)
{
  int width = node->shape.dims[2], channels = node->shape.dims[3], unit = period (node, 1);
  int in_channels = node->inputs[GS_CONV_INPUT]->shape.dims[3];
  const int *kernel = node->params.window.kernel;
  double depth = (double) in_channels * kernel[0] / period (node, 0);
  double least = gs_cpu_dense_cycles (kernels, depth * kernel[1] / unit, channels);
  if (channels < kernels->lanes)
    least += unit > 1 ? 4 : 0.5; /* stores that are partial, or overlap */

  Form best = { 1, 1 };
  for (int merged = unit; merged <= 4 * kernels->lanes / channels; merged += unit) {
    int taps = find_reach (node, 1, 0, merged).taps;
    for (int sums = 1; sums <= MIN (1 << GS_CPU_NARROW_FORMS, kernels->lanes); sums *= 2) {
      double cycles = form_cycles (kernels, sums, depth * taps, merged * channels) / merged;
      if (width % (merged * sums) == 0 && width / merged >= 4 && in_channels % sums == 0 &&
          cycles < least * 0.95) {
        least = cycles;
        best = (Form){ merged, sums };
      }
    }
  }
  return best;
}

/* Writes a phase's weights into zeros, as [merged pixel, output, row, tap, input]. */
static void
select_weights (const Conv *self, int phase_number, float *to)
{
  const GsNode *node = self->layer.node, *weights = node->inputs[GS_CONV_WEIGHTS];
  const Phase *phase = &self->phases[phase_number];
  const int *dims = weights->shape.dims;
  gsize taps = (gsize) phase->rows.taps * phase->columns.taps;
  for (int pixel = 0; pixel < self->form.merged; pixel++) {
    for (gsize tap = 0; tap < taps; tap++) {
      int ky = kernel_tap (
          node, 0, phase_number / self->n_phases[1], phase->rows, tap / phase->columns.taps);
      int kx = kernel_tap (node, 1, phase_number % self->n_phases[1] + pixel, phase->columns,
          tap % phase->columns.taps);
      for (gsize o = 0; ky >= 0 && kx >= 0 && o < (gsize) dims[0]; o++)
        memcpy (to + ((pixel * dims[0] + o) * taps + tap) * dims[3],
            gs_node_floats (weights) + ((o * dims[1] + ky) * dims[2] + kx) * dims[3],
            dims[3] * sizeof (float));
    }
  }
}

static gsize
phase_depth (const Conv *self, const Phase *phase)
{
  return (gsize) phase->rows.taps * phase->columns.taps *
      (self->depthwise ? 1 : self->source.channels);
}

static void
pack_phase (const Conv *self, float *to, const float *plain, gsize depth)
{
  gsize channels = self->group_channels, sums = self->form.sums;
  if (sums > 1) {
    for (gsize i = 0; i < depth * channels; i++)
      to[i] = plain[i / sums % channels * depth + i / (sums * channels) * sums + i % sums];
    return;
  }
  /* A depthwise layer's panels are one vector wide. */
  GsCpuKernels layout = *self->layer.kernels;
  layout.panel_vectors = self->depthwise ? 1 : layout.panel_vectors;
  for (int group = 0; group < self->groups; group++) {
    GsCpuMatrix matrix = { plain + group * channels * depth, depth, channels, 1, depth };
    gs_cpu_pack (&layout, to + group * gs_cpu_packed_size (&layout, depth, channels), &matrix);
  }
}

static gboolean
pack_weights (float *to, gconstpointer data, GError **error)
{
  const Conv *self = data;
  gsize channels = self->group_channels;
  for (int p = 0; p < self->n_phases[0] * self->n_phases[1]; p++) {
    const Phase *phase = &self->phases[p];
    gsize depth = phase_depth (self, phase);
    g_autofree float *plain = g_try_new0 (float, self->groups *channels *depth + 1);
    if (!plain)
      return gs_fail (error, GS_ERROR_NO_MEMORY, "out of memory for packing weights");
    select_weights (self, p, plain);

    pack_phase (self, to + phase->offset, plain, depth);
  }
  return TRUE;
}

static gboolean
repeat_bias (float *to, gconstpointer data, GError **error)
{
  const GsCpuLayer *layer = data;
  for (int i = 0; i < layer->channels * layer->repeat; i++)
    to[i] = gs_node_floats (layer->node->inputs[GS_CONV_BIAS])[i % layer->channels];
  return TRUE;
}

/* Lays out the phases' weights, and returns the most rows that one of them reads. */
static int
lay_out_phases (GsCpuProgram *program, Conv *self)
{
  GsCpuLayer *layer = &self->layer;
  const GsNode *node = layer->node;
  self->n_phases[0] = MIN (period (node, 0), node->shape.dims[1]);
  self->n_phases[1] = self->form.merged > 1 ? 1 : MIN (period (node, 1), node->shape.dims[2]);
  if (!gs_cpu_check_limit (
          program, "stride's area", self->n_phases[0] * self->n_phases[1], MAX_PHASES))
    return 1;
  self->phases = gs_cpu_new (program, Phase, self->n_phases[0] * self->n_phases[1]);

  int most_rows = 1, n_phases = self->n_phases[0] * self->n_phases[1];
  gsize size = 0;
  layer->row_cycles = 0;
  for (int p = 0; p < n_phases; p++) {
    Phase *phase = &self->phases[p];
    phase->rows = find_reach (node, 0, p / self->n_phases[1], 1);
    phase->columns = find_reach (node, 1, p % self->n_phases[1], self->form.merged);

    gsize depth = phase_depth (self, phase);
    phase->offset = size;
    phase->group_size = gs_cpu_packed_size (layer->kernels, depth, self->group_channels);
    size += self->groups * phase->group_size;
    most_rows = MAX (most_rows, phase->rows.taps);
    layer->row_cycles += (double) layer->width * self->form.sums * self->groups / n_phases *
        form_cycles (layer->kernels, self->form.sums, depth, self->group_channels) *
        (self->depthwise ? 1.2 : 1);
  }
  layer->weight_bytes = size * sizeof (float);
  g_autofree char *tag = g_strdup_printf ("weights-%d-%d", self->form.merged, self->form.sums);
  g_autofree char *bias_tag = g_strdup_printf ("bias-%d", layer->repeat);
  self->weights = gs_cpu_share (program, node, tag, size, pack_weights, self);
  self->bias =
      gs_cpu_share (program, node, bias_tag, layer->channels * layer->repeat, repeat_bias, layer);
  return most_rows;
}

static gint64
find_tap_row (const GsCpuLayer *layer, int y, int tap)
{
  const GsNode *node = layer->node;
  const Conv *self = (const Conv *) layer;
  Reach reach = self->phases[y % self->n_phases[0] * self->n_phases[1]].rows;
  gint64 start =
      node->op == GS_OP_DECONV ? y / period (node, 0) : (gint64) y * node->params.window.stride[0];
  return tap < reach.taps ? start + reach.first + (gint64) tap * reach.dilation : -1;
}

static GsCpuSource
phase_source (GsCpuSource source, const Phase *phase)
{
  source.n_rows = phase->columns.taps ? phase->rows.taps : 0;
  source.first = phase->columns.first;
  source.taps = phase->columns.taps;
  source.dilation = phase->columns.dilation;
  return source;
}

static void
run_phase (const Conv *self, const Phase *phase, GsCpuSource source, const GsCpuTarget *target)
{
  source = phase_source (source, phase);
  const float *weights = self->weights + phase->offset;
  if (self->groups == 1) {
    self->kernel (&source, weights, self->bias, target);
    return;
  }

  const float *const *rows = source.rows;
  const float **shifted = (const float **) rows + source.n_rows;
  source.rows = shifted;
  for (int group = 0; group < self->groups; group++) {
    for (int r = 0; r < source.n_rows; r++)
      shifted[r] = rows[r] ? rows[r] + group * source.channels : NULL;
    GsCpuTarget part = *target;
    int channel = group * self->group_channels;
    gs_cpu_target_narrow (&part, channel, self->group_channels, 0, 1);
    self->kernel (&source, weights + group * phase->group_size, self->bias + channel, &part);
  }
}

static void
run_conv (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  const Conv *self = (const Conv *) layer;
  GsCpuTarget target;
  gs_cpu_get_target (layer, band, y, &target);
  GsCpuSource source = self->source;
  source.rows = band->window;
  if (layer->window)
    gs_cpu_get_window (layer, band, y);
  else
    band->window[0] = gs_cpu_get_input (layer, band, 0, y);

  const Phase *phases = self->phases;
  if (self->n_phases[0] > 1)
    phases += y % layer->node->shape.dims[1] % self->n_phases[0] * self->n_phases[1];
  if (self->n_phases[1] == 1) {
    run_phase (self, phases, source, &target);
    return;
  }
  for (int x = 0; x < self->n_phases[1]; x++) {
    GsCpuTarget part = target;
    gs_cpu_target_narrow (&part, 0, target.channels, x, self->n_phases[1]);
    run_phase (self, &phases[x], source, &part);
  }
}

static void
run_block (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  const Conv *self = (const Conv *) layer;
  gs_cpu_run_block (
      layer, band, y, phase_source (self->source, self->phases), self->weights, self->bias);
}

static gint64
find_block_row (const GsCpuLayer *layer, int y, int tap)
{
  const int taps = layer->window_taps / layer->block;
  return find_tap_row (layer, y + tap / taps, tap % taps);
}

GsCpuValue *
gs_cpu_lower_conv (GsCpuProgram *program, const GsNode *node)
{
  static const GsCpuLayerClass dense_class = { .name = "conv", .run = run_conv };
  static const GsCpuLayerClass depthwise_class = { .name = "depthwise", .run = run_conv };
  static const GsCpuLayerClass block_class = { .name = "conv", .run = run_block };
  const GsNode *input = node->inputs[GS_CONV_INPUT];
  GsCpuValue *x = gs_cpu_value (program, input);
  int in_channels = input->shape.dims[3], channels = node->shape.dims[3];
  int groups = node->params.groups;
  gboolean depthwise = groups > 1 && groups == channels && groups == in_channels;
  gboolean pointwise = gs_window_is_pointwise (&node->params.window);
  int width =
      pointwise ? gs_cpu_pick_width (program, x, in_channels, channels) : node->shape.dims[2];
  Form form = groups == 1 && width == node->shape.dims[2] ? pick_form (program->kernels, node)
                                                          : (Form){ 1, 1 };

  Conv *self = gs_cpu_add_layer (program, Conv, depthwise ? &depthwise_class : &dense_class,
      gs_shape_count (&node->shape), (gsize) width * channels);
  GsCpuLayer *layer = &self->layer;
  gs_cpu_layer_set_pixels (program, layer, channels, form.merged * form.sums);
  self->form = form;
  self->depthwise = depthwise;
  const GsCpuConvKernels *kernels = &layer->kernels->conv;
  self->kernel = form.sums > 1 ? kernels->narrow[g_bit_nth_msf (form.sums, -1) - 1]
      : depthwise              ? kernels->depthwise
                               : kernels->dense;
  self->groups = depthwise ? 1 : groups;
  self->group_channels = channels * form.merged / self->groups;
  self->source = (GsCpuSource){
    .width = pointwise ? width : input->shape.dims[2],
    .channels = in_channels / self->groups,
    .stride = in_channels,
    .step = node->op == GS_OP_CONV ? form.merged * node->params.window.stride[1]
                                   : MAX (form.merged / period (node, 1), 1),
    .zeros = gs_cpu_share_zeros (program, in_channels),
  };

  int rows = lay_out_phases (program, self);
  if (node->op == GS_OP_CONV && groups == 1 && gs_cpu_wants_blocks (program, layer)) {
    layer->klass = &block_class;
    layer->block =
        gs_cpu_pick_block (program, layer, pointwise ? layer->height : node->shape.dims[1]);
  }
  if (pointwise)
    gs_cpu_layer_read (program, layer, x, GS_CPU_READ_ROW, (gsize) width * in_channels);
  else
    gs_cpu_layer_read_window (program, layer, input, rows * layer->block, find_block_row);
  return layer->output;
}

GsCpuValue *
gs_cpu_end_conv (GsCpuProgram *program, const GsNode *node, GsCpuValue *sum)
{
  const GsNode *residual = node->inputs[GS_CONV_RESIDUAL], *slopes = node->inputs[GS_CONV_SLOPES];
  if (residual && node->params.residual_first)
    sum = gs_cpu_add_binary (program, GS_BINARY_ADD, sum, residual);
  sum = slopes ? gs_cpu_add_binary (program, GS_BINARY_PRELU, sum, slopes)
               : gs_cpu_add_own_activation (program, sum);
  if (residual && !node->params.residual_first)
    sum = gs_cpu_add_binary (program, GS_BINARY_ADD, sum, residual);
  return sum;
}
