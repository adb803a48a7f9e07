/* Dense convolutions whose weights outgrow the cache. Each panel of them serves a block of rows
 * before the next is read, and a deep window is summed in pieces, so that a panel's piece and the
 * inputs that it meets both stay in the cache. A pointwise layer may fetch the next panel too. */
#include "nn/exec/cpu/layers/layers.h"

#define BLOCK_PIXELS 144
#define MAX_ROWS 12
#define MAX_DEPTH 640

/* Some taps of one row of the window, or the whole window; and some of their channels. */
typedef struct {
  int row, n_rows, tap, taps, channel, channels;
  gboolean is_first, is_last;
} Piece;

typedef struct {
  const GsCpuLayer *layer;
  GsCpuSource source;
  const float *weights, *bias;
  int n_rows;
  const float *const *windows;
  const float **shifted; /* room for one of those */
  GsCpuTarget targets[MAX_ROWS];
} Block;

/* The result holds the sum of the earlier pieces, and only the last piece takes its steps. */
static void
aim_piece (GsCpuTarget *target, Piece piece)
{
  if (!piece.is_last)
    target->n_steps = 0;
  if (piece.is_first)
    return;
  memmove (target->steps + 1, target->steps, target->n_steps++ * sizeof (GsCpuStep));
  target->steps[0] =
      (GsCpuStep){ .kind = GS_CPU_STEP_ADD, .stride = target->stride, .operand = target->data };
}

static void
run_piece (const Block *block, Piece piece)
{
  const GsCpuKernels *kernels = block->layer->kernels;
  const GsCpuSource *whole = &block->source;
  const int channels = block->layer->channels, lanes = kernels->lanes;
  const gsize depth = (gsize) whole->n_rows * whole->taps * whole->channels;
  const gsize start =
      ((gsize) piece.row * whole->taps + piece.tap) * whole->channels + piece.channel;
  GsCpuSource source = *whole;

  source.rows = block->shifted;
  source.n_rows = piece.n_rows;
  source.first += piece.tap * source.dilation;
  source.taps = piece.taps;
  source.channels = piece.channels;
  for (int first = 0, panel; first < channels; first += panel) {
    panel = lanes *
        gs_cpu_even_share (gs_cpu_ceil_div (channels - first, lanes), kernels->panel_vectors);
    /* The next panel's piece, or else the first one's next. */
    const float *next = block->weights +
        (first + panel < channels ? (first + panel) * depth + start * panel
                                  : (start + piece.channels) % depth * panel);
    for (int r = 0; r < block->n_rows; r++) {
      const float *const *window = block->windows + r * whole->n_rows + piece.row;
      GsCpuTarget target = block->targets[r];

      for (int i = 0; i < piece.n_rows; i++)
        block->shifted[i] = window[i] ? window[i] + piece.channel : NULL;
      gs_cpu_target_narrow (&target, first, MIN (panel, channels - first), 0, 1);
      aim_piece (&target, piece);
      source.ahead = next + (gsize) piece.channels * panel * r / block->n_rows;
      kernels->conv.dense (&source, block->weights + first * depth + start * panel,
          piece.is_first ? block->bias + first : source.zeros, &target);
    }
  }
}

static void
run_pieces (const Block *block)
{
  const GsCpuSource *whole = &block->source;
  const int taps = (gsize) whole->taps * whole->channels <= MAX_DEPTH ? whole->taps : 1;
  const int channels =
      gs_cpu_ceil_div (whole->channels, gs_cpu_ceil_div (whole->channels, MAX_DEPTH));
  Piece piece = { .n_rows = 1, .taps = taps, .is_first = TRUE };

  for (piece.row = 0; piece.row < whole->n_rows; piece.row++) {
    for (piece.tap = 0; piece.tap < whole->taps; piece.tap += taps) {
      for (piece.channel = 0; piece.channel < whole->channels; piece.channel += channels) {
        piece.channels = MIN (channels, whole->channels - piece.channel);
        piece.is_last = piece.row + 1 == whole->n_rows && piece.tap + taps == whole->taps &&
            piece.channel + piece.channels == whole->channels;
        run_piece (block, piece);
        piece.is_first = FALSE;
      }
    }
  }
}

void
gs_cpu_run_block (const GsCpuLayer *layer, const GsCpuBand *band, int y, GsCpuSource source,
    const float *weights, const float *bias)
{
  const float *own_rows[MAX_ROWS];
  Block block;

  block.layer = layer;
  block.source = source;
  block.weights = weights;
  block.bias = bias;
  block.n_rows = gs_cpu_block_around (layer, y).end - y;
  block.shifted = band->window + layer->window_taps;
  block.windows =
      layer->window ? gs_cpu_get_window (layer, band, gs_cpu_find_block (layer, y)) : own_rows;
  for (int r = 0; r < block.n_rows; r++) {
    own_rows[r] = layer->window ? NULL : gs_cpu_get_input (layer, band, 0, y + r);
    gs_cpu_get_target (layer, band, y + r, &block.targets[r]);
  }
  if ((gsize) source.n_rows * source.taps * source.channels > MAX_DEPTH)
    run_pieces (&block);
  else
    run_piece (&block, (Piece){ 0, source.n_rows, 0, source.taps, 0, source.channels, TRUE, TRUE });
}

/* Pixels narrower than a vector spill into their neighbours, and so cannot hold partial sums. */
gboolean
gs_cpu_wants_blocks (const GsCpuProgram *program, const GsCpuLayer *layer)
{
  return layer->repeat == 1 && layer->channels >= layer->kernels->lanes &&
      (layer->weight_bytes > program->tuning.cache_size / 4 || program->tuning.stress);
}

int
gs_cpu_pick_block (const GsCpuProgram *program, const GsCpuLayer *layer, int height)
{
  const int bands = program->tuning.bands;
  const int wanted = CLAMP (BLOCK_PIXELS / layer->width, 1, MAX_ROWS);

  return gs_cpu_ceil_div (height, gs_cpu_ceil_div (height, wanted * bands) * bands);
}
