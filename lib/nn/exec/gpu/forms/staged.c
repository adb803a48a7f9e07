/* Convolutions on tensor cores whose input, copied or computed, is staged in local memory. */
#include "nn/exec/gpu/expression.h"
#include "nn/exec/gpu/forms/products.h"
#include "nn/exec/gpu/forms/tiles.h"
#include "nn/exec/gpu/weights.h"

#include <math.h>

#define MAX_SUMS 128 /* of a thread */
#define MAX_SLOTS 8
#define MAX_STEP_TAPS 49
#define MAX_SPLITS 16
#define MAX_CLUSTER 8
#define MAX_SPLIT_ELEMENTS (1 << 24)

/* The ending is written out for each of a thread's quads. */
#define MAX_ENDINGS_SIZE 400

/* A step's share of local memory. */
typedef struct {
  int octets, taps;
  int plane;     /* a patch's row, for each x % stride */
  int rows;      /* of the input */
  int left, all; /* in quads */
} Slot;

static Slot
describe_slot (const GsProduct *product, const GsTiling *tiling)
{
  const GsWindow *w = &product->window;
  Slot slot = { .taps = 1, .rows = tiling->rows };

  if (tiling->patch_width) {
    const int height = tiling->rows / tiling->patch_width;

    slot.taps = gs_product_taps (product);
    slot.plane = tiling->patch_width + (w->kernel[1] - 1) * w->dilation[1] / w->stride[1];
    slot.rows = slot.plane * w->stride[1] *
        ((height - 1) * w->stride[0] + (w->kernel[0] - 1) * w->dilation[0] + 1);
  }
  slot.octets = tiling->step_depth / slot.taps / 8;
  slot.left = GS_ROUND_UP (slot.rows * slot.octets, GS_TILE_ALIGNMENT);
  slot.all = slot.left + GS_ROUND_UP (tiling->step_depth * tiling->quads / 2, GS_TILE_ALIGNMENT);
  return slot;
}

/* ---- Tilings ---- */

static GsDemand
find_demand (const GsSearch *search, const GsTiling *tiling, const Slot *slot)
{
  const GsCost input = search->task->input;
  const double turns = GS_DIVIDE_UP (tiling->steps, tiling->splits);
  const double left = (double) slot->rows * slot->octets, columns = 4 * tiling->quads;
  const double right = tiling->step_depth * columns / 8, depths = tiling->step_depth / 16.0;
  const int tiles = 2 * tiling->rows / tiling->threads, warps = tiling->threads / 32;
  const double copies = ceil (left / tiling->threads);
  const double fetching = tiling->copies
      ? copies * (2 + 2 * input.size + (gs_product_is_pointwise (&search->product) ? 0 : 6))
      : 2 * copies * (input.work + 1.5) * GS_LOAD_INSTRUCTIONS;
  const double multiplying =
      depths * (tiling->warpgroups ? 4 * tiles : tiles + columns / 16 * (1 + 2 * tiles));
  const double reads = tiling->warpgroups ? tiling->rows / 64.0 * (2048 + 32 * columns)
                                          : warps * (512 * tiles + 32 * columns);

  return (GsDemand){
    .instructions = 60 + (tiling->cluster > 1 ? 300 : 0) +
        turns *
            (20 + fetching + 2 * right / tiling->threads + multiplying +
                (tiling->normalises ? 13 * tiles * slot->octets : 0)),
    .trips = (tiling->cluster > 1) +
        (tiling->copies ? ceil (turns / tiling->ahead)
                        : turns * ceil (2 * copies / tiling->unroll) * (1 + input.work / 32)),
    .memory_bytes = turns * 12 * (left * (tiling->copies ? 1 : MIN (input.work, 2)) + right),
    .local_bytes = turns * (16 * (left + right) + depths * reads) +
        (tiling->copies ? 0 : turns * left * input.work * 48) +
        (tiling->cluster > 1 ? 16 * tiling->rows * columns : 0),
    .matrix_macs = turns * tiling->step_depth * tiling->rows * columns,
    .registers = (int) (tiles * columns / 2) + (tiling->copies ? 56 : 88) +
        (tiling->warpgroups ? 0 : 8 * tiles) + (search->task->ending.work > 6 ? 72 : 0),
  };
}

static void
offer_ring (GsSearch *search, GsTiling tiling, const Slot *slot, int slots)
{
  const int turns = GS_DIVIDE_UP (tiling.steps, tiling.splits);

  /* A slot beyond those in flight lets one step's products run into the next. */
  const int spare = tiling.warpgroups && tiling.step_depth <= 64 && slots > 3 ? 2 : 1;

  tiling.slots = slots;
  tiling.ahead = !tiling.copies ? 1 : slots == turns ? slots : slots - spare;
  tiling.scratch_quads =
      MAX (slots * slot->all, tiling.cluster > 1 ? tiling.rows * (tiling.quads | 4) : 0);
  gs_search_offer (search, tiling, find_demand (search, &tiling, slot));
}

/* The longest rings with which one, two and four groups fit on a multiprocessor. */
static void
offer_rings (GsSearch *search, const GsTiling *tiling)
{
  const Slot slot = describe_slot (&search->product, tiling);
  const int turns = GS_DIVIDE_UP (tiling->steps, tiling->splits);
  const int room = search->room - gs_tiles_exchange_quads (search->target, tiling->threads);
  int last = 0;

  for (int sharing = 1; sharing <= 4; sharing *= 2) {
    const int fit = (room / sharing - (sharing > 1 ? GS_TILE_ALIGNMENT : 0)) / slot.all;
    const int slots = MIN (MIN (fit, turns), tiling->copies ? MAX_SLOTS : 2);

    if (slots != last && slots >= MIN (turns, 2))
      offer_ring (search, *tiling, &slot, slots);
    last = slots;
  }
}

static void
shape_patches (const GsSearch *search, GsTiling *tiling, int octets)
{
  const GsProduct *product = &search->product;
  const gint64 patches = product->rows / product->out[0] / product->out[1] *
      GS_DIVIDE_UP (product->out[0], tiling->rows / tiling->patch_width) *
      GS_DIVIDE_UP (product->out[1], tiling->patch_width);

  gs_search_shape (search, tiling, 8 * octets, 8 * octets * gs_product_taps (product));
  gs_tiling_cover (tiling, patches * tiling->rows, product->columns / 4, tiling->splits);
}

static void
offer_splits (GsSearch *search, GsTiling tiling, int octets)
{
  const GsTarget *target = search->target;
  const GsProduct *product = &search->product;
  const gboolean splittable = target->splitting && product->node->op == GS_OP_CONV &&
      !tiling.normalises &&
      search->task->items * product->rows * product->columns <= MAX_SPLIT_ELEMENTS;

  for (tiling.splits = 1; tiling.splits <= (splittable ? MAX_SPLITS : 1); tiling.splits *= 2) {
    if (tiling.patch_width)
      shape_patches (search, &tiling, octets);
    else
      gs_search_shape (search, &tiling, tiling.copies ? 8 : 4, 8 * octets);
    if (tiling.splits > 1 &&
        (tiling.steps < tiling.splits || tiling.steps * tiling.step_depth < 128 * tiling.splits ||
            tiling.groups > 3 * target->units))
      return;
    tiling.cluster = target->clusters && tiling.splits <= MAX_CLUSTER ? tiling.splits : 1;
    offer_rings (search, &tiling);
  }
}

static gboolean
suits_patches (const GsProduct *product)
{
  const GsWindow *w = &product->window;

  for (int axis = 0; axis < 2; axis++) {
    if (w->stride[axis] > MIN (w->kernel[axis], 2) || w->dilation[axis] > 4 ||
        product->out[axis] < 4)
      return FALSE;
  }
  return product->node->op == GS_OP_CONV && product->groups == 1 && gs_product_taps (product) > 1 &&
      gs_product_taps (product) <= MAX_STEP_TAPS;
}

static void
offer_steps (GsSearch *search, GsTiling tiling)
{
  const GsProduct *product = &search->product;
  const int depth = gs_product_taps (product) * product->channels;

  /* Narrower steps are only for depths that wider ones would pad. */
  for (int octets = 8; octets >= (tiling.normalises ? 4 : 2); octets /= 2) {
    if (octets == 8 || (octets == 4 ? depth % 64 != 0 && depth < 256 : depth <= 16))
      offer_splits (search, tiling, octets);
  }
  for (tiling.patch_width = 8; tiling.patch_width <= 16 && suits_patches (product);
       tiling.patch_width *= 2) {
    const int height = tiling.rows / tiling.patch_width;

    for (int octets = 2; octets <= 8 && height >= 8 && height <= 2 * tiling.patch_width;
         octets *= 2) {
      if (octets == 2 || 4 * octets < product->channels)
        offer_splits (search, tiling, octets);
    }
  }
}

static void
offer_columns (GsSearch *search, int columns)
{
  const GsTask *task = search->task;

  for (int threads = 128; threads <= search->target->threads; threads *= 2) {
    for (int tiles = 1; tiles * threads <= 512 && tiles * columns <= 2 * MAX_SUMS; tiles *= 2) {
      const GsTiling tiling = { .threads = threads,
        .rows = tiles * threads / 2,
        .quads = columns / 4,
        .matrix = TRUE,
        .warpgroups = search->target->warpgroups,
        .copies = task->input_addressed,
        .normalises = task->normalises,
        .unroll = CLAMP (24 / MAX (task->input.size, 1), 1, 8),
        .thread_rows = 2,
        .thread_quads = columns / 16 };
      const gboolean smallest = tiling.rows == 64 && columns == 16;

      if (smallest ||
          (tiles * columns / 8 * task->ending.size <= MAX_ENDINGS_SIZE &&
              (tiling.rows == 64 || tiling.rows < 2 * search->product.rows)))
        offer_steps (search, tiling);
    }
  }
}

static void
propose (const GsForm *form, const GsTask *task, GArray *tilings)
{
  static const int widths[] = { 16, 32, 48, 64, 80, 96, 128, 160, 192, 256 };
  const GsTarget *target = task->target;
  GsSearch search;

  if (!target->staged || !target->teams || !gs_search_init (&search, form, task, tilings) ||
      !search.matrix || !gs_node_is_conv (task->core))
    return;

  const gint64 columns = search.product.columns;
  const int vectors = target->local_quads - search.room;

  search.room = target->large_quads - GS_ROUND_UP (vectors, GS_TILE_ALIGNMENT) - 8;

  /* A narrower tile that makes as few blocks would waste less. */
  for (guint i = 0; i < G_N_ELEMENTS (widths); i++) {
    if (i == 0 || GS_DIVIDE_UP (columns, widths[i]) < GS_DIVIDE_UP (columns, widths[i - 1]))
      offer_columns (&search, widths[i]);
  }
}

/* ---- The kernel ---- */

/* A thread's quads come in pairs where they can, for wider stores. */
static int
column_run (const GsTiling *tiling)
{
  return tiling->quads % 8 == 0 && tiling->cluster == 1 ? 2 : 1;
}

static void
write_staged (GsWriter *writer, const GsStep *step)
{
  const GsTarget *target = &writer->schedule->target;
  const GsTiling *tiling = &step->tiling;
  const GsNode *input = step->core->inputs[0];
  const GsProduct product = gs_product_describe (step->core);
  const Slot slot = describe_slot (&product, tiling);
  const gboolean one_round = tiling->groups <= (gint64) target->units * tiling->resident;
  GsHooks hooks = { 0 };

  gs_hooks_add_product (&hooks, writer, step);
  if (tiling->copies)
    gs_hooks_add_address (&hooks, writer, "INPUT_ADDRESS", input);
  if (tiling->warpgroups) {
    gs_hooks_add (
        &hooks, "WIDE_MULTIPLY", gs_write_wide_multiply (writer, 4 * tiling->quads, GS_WIDE_TILES));
  }
  if (tiling->normalises)
    gs_hooks_add (&hooks, "ROW_EPSILON", gs_writer_float (writer, input->params.epsilon));
  if (step->root && step->core->op == GS_OP_CONV && column_run (tiling) == 2 &&
      gs_can_store_octets (target, step->root))
    gs_hooks_add (&hooks, "STORE_OCTET", gs_write_octet_store (writer, step->root));
  if (tiling->patch_width) {
    GS_DEFINE (
        writer, GS_NUMBER ("PATCH_W", tiling->patch_width), GS_NUMBER ("PATCH_PLANE", slot.plane));
  }
  gs_write_product (writer, step, &hooks);
  GS_DEFINE (writer, GS_NUMBER ("STEP_OCTETS", slot.octets), GS_NUMBER ("STEP_TAPS", slot.taps),
      GS_NUMBER ("STAGED_ROWS", slot.rows), GS_NUMBER ("LEFT_OCTETS", slot.left),
      GS_NUMBER ("SLOTS", tiling->slots), GS_NUMBER ("SLOT_SIZE", slot.all),
      GS_NUMBER ("REFILLS", tiling->ahead < GS_DIVIDE_UP (tiling->steps, tiling->splits)),
      GS_NUMBER ("AHEAD", tiling->ahead),
      GS_NUMBER ("EARLY", target->overlap && one_round ? tiling->ahead : 1),
      GS_NUMBER ("INPUT_UNROLL", tiling->unroll));
  if (tiling->cluster > 1) {
    GS_DEFINE (writer, GS_NUMBER ("DEPTH_WARPS", tiling->cluster));
    gs_writer_include (writer, "nn/finish.cl");
  } else {
    gs_write_register_ending (writer, 1, 8, column_run (tiling), 16 * column_run (tiling));
  }
  gs_writer_include (writer, "nn/tiled.cl");
  gs_writer_include (writer, "nn/staged.cl");
  g_string_append (writer->prelude, "  NAME (start) (ARGS);\n");
}

/* The weights are [block of columns][step][tap][column][depth]. */
static gsize
depth_index (const GsTiling *tiling, gsize k)
{
  const gsize width = tiling->patch_width ? tiling->unit : tiling->step_depth;
  const gsize tap = tiling->patch_width ? k / tiling->span : 0, channel = k - tap * tiling->span;

  return (channel / width * tiling->step_depth + tap * width) * 4 * tiling->quads + channel % width;
}

static gsize
column_index (const GsTiling *tiling, gsize n)
{
  const gsize width = tiling->patch_width ? tiling->unit : tiling->step_depth;
  const gsize columns = 4 * (gsize) tiling->quads, run = 4 * (gsize) column_run (tiling);
  const gsize at = n % columns, lane = at / run % 4;
  const gsize place = at / (4 * run) * 4 * run + at % run / 2 * 8 + 2 * lane + at % 2;

  return n / columns * columns * tiling->steps * tiling->step_depth + place * width;
}

static void
pack_staged (const GsPack *pack, gpointer to)
{
  gs_pack_fill_matrix (pack, to, depth_index, column_index);
}

const GsForm gs_staged_form = {
  .name = "staged",
  .propose = propose,
  .write = write_staged,
  .pack = pack_staged,
  .normalises = TRUE,
  .pace = { .start = -810, .instruction = 1.0, .trip = 310 },
};
