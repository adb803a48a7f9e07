/* The host lays the taps out for the kernel, and uploads them when the rectangles change. */
#include <math.h>
#include <string.h>

#include "device/source.h"
#include "image/gpu/gpu.h"
#include "image/taps.h"

/* Tables on their way to the device. Only a queue this many changes behind makes the host wait. */
#define N_SLOTS 8

/* Whole weights sum to at most this, which keeps a row's sum of bytes within 31 bits. */
#define MAX_WEIGHT_UNIT (1 << 22)

typedef struct {
  GsGpuPass gpu;
  GsTaps taps[GS_N_LATTICES][GS_N_LATTICES][2]; /* by job */
  int block_rows; /* of a work-item: at most one for each lane of a float4 of weights */
  int tap_chunk, row_chunk, taps_per_word;
  GsBuffer *table, *staging;
  GsEvent *uploads[N_SLOTS];
  guint next_slot;
  GsGeometry prepared;
  Resize arguments;
} GpuResize;

typedef union {
  guint32 index;
  float weight;
  gint16 pair[2];
} Word;

typedef struct {
  Word *words;
  gsize used, capacity;
} Table;

static gsize
round_up (gsize n, gsize multiple)
{
  return (n + multiple - 1) / multiple * multiple;
}

/* Returns the index of @count zeros, aligned for a float4. */
static guint
reserve (Table *table, gsize count)
{
  gsize first = table->used;

  table->used += round_up (count, 4);
  g_assert (table->used <= table->capacity);
  memset (&table->words[first], 0, (table->used - first) * sizeof (Word));
  return first;
}

/* The largest power of two by which every weight still fits 16 bits. */
static int
weight_unit (const GsTaps *taps)
{
  float largest = 0;
  int unit = MAX_WEIGHT_UNIT;

  for (gsize i = 0; i < (gsize) taps->target.count * taps->n_taps; i++)
    largest = MAX (largest, fabsf (taps->weights[i]));
  while (largest * unit > G_MAXINT16 - 1)
    unit /= 2;
  return unit;
}

/* Rounds the running sum, so that errors cancel and a flat picture stays exact. */
static void
write_whole_weights (Word *column, gsize stride, const float *weights, int n_taps, int unit)
{
  double sum = 0;
  long written = 0;

  for (int t = 0; t < n_taps; t++) {
    sum += weights[t];
    long whole = t + 1 < n_taps ? lround (sum * unit) : unit;
    column[t / 2 * stride].pair[t % 2] = whole - written;
    written = whole;
  }
}

/* Returns what each column's weights sum to. */
static int
write_columns (const GpuResize *pass, Table *table, ResizeTaps *out, const GsTaps *taps)
{
  gsize count = taps->target.count;
  int unit = pass->taps_per_word == 2 ? weight_unit (taps) : 1;

  out->n_taps = round_up (taps->n_taps, pass->tap_chunk);
  out->starts = reserve (table, count);
  out->weights = reserve (table, count * out->n_taps / pass->taps_per_word);
  for (gsize i = 0; i < count; i++) {
    const float *weights = &taps->weights[i * taps->n_taps];
    Word *column = &table->words[out->weights + i];

    table->words[out->starts + i].index = taps->starts[i];
    if (pass->taps_per_word == 2) {
      write_whole_weights (column, count, weights, taps->n_taps, unit);
    } else {
      for (int t = 0; t < taps->n_taps; t++)
        column[t * count].weight = weights[t];
    }
  }
  return unit;
}

/* Lists the input rows that output rows @y to @y + @down - 1 need, and returns their number. The
 * windows only move forwards, so each one's rows are the last in the list. */
static int
list_rows (const GsTaps *taps, int y, int down, Word *rows, Word *weights, int unit)
{
  int count = 0, next_row = 0;

  for (int j = 0; j < down; j++) {
    int i = y + j - taps->target.first;
    if (i < 0 || i >= taps->target.count)
      continue;
    int start = taps->starts[i];
    count += start + taps->n_taps - MAX (start, next_row);
    next_row = start + taps->n_taps;
    for (int t = 0; t < taps->n_taps && rows; t++) {
      int entry = count - taps->n_taps + t;
      rows[entry].index = start + t;
      weights[4 * entry + j].weight = taps->weights[(gsize) i * taps->n_taps + t] / unit;
    }
  }
  return count;
}

static int
longest_list (const GsTaps *taps, int down)
{
  int longest = 0, end = taps->target.first + taps->target.count;

  for (int y = taps->target.first / down * down; y < end; y += down)
    longest = MAX (longest, list_rows (taps, y, down, NULL, NULL, 1));
  return longest;
}

/* The weights are divided by @unit, which the columns' sum to. */
static void
write_rows (Table *table, ResizeTaps *out, const GsTaps *taps, int down, int chunk, int unit)
{
  int first = taps->target.first / down;
  gsize blocks = (taps->target.first + taps->target.count - 1) / down - first + 1;

  out->n_rows = round_up (longest_list (taps, down), chunk);
  out->rows = reserve (table, blocks * out->n_rows);
  out->row_weights = reserve (table, 4 * blocks * out->n_rows);
  for (gsize b = 0; b < blocks; b++) {
    Word *rows = &table->words[out->rows + b * out->n_rows];
    int count = list_rows (taps, (first + b) * down, down, rows,
        &table->words[out->row_weights + 4 * b * out->n_rows], unit);
    for (; count < out->n_rows; count++)
      rows[count] = rows[count - 1];
  }
}

/* The words that no geometry exceeds. Blocks at the picture's two ends may be partly empty, which
 * can double the lists when it is only a few rows high. */
static gsize
table_capacity (const GpuResize *pass)
{
  gsize words = 0;

  for (int j = 0; j < GS_N_LATTICES; j++) {
    for (int lattice = 0; lattice < GS_N_LATTICES; lattice++) {
      const GsTaps *across = &pass->taps[j][lattice][0], *down = &pass->taps[j][lattice][1];
      gsize blocks = down->max_count / MAX (pass->gpu.block[j][1], 1) + 2;
      words += across->max_weights + across->max_count * pass->tap_chunk;
      words += 5 * (2 * down->max_weights + blocks * pass->row_chunk) + 16;
    }
  }
  return round_up (words, 4);
}

static void
write_job (GpuResize *pass, int j, Table *table, const GsGeometry *geometry)
{
  const GsScheme *scheme = &pass->gpu.base.scheme;
  const GsSpacing *spacings = scheme->out[scheme->jobs[j].lattice];
  GsSampleRange columns = gs_spacing_cover (&spacings[0], &geometry->target, 0);
  GsSampleRange rows = gs_spacing_cover (&spacings[1], &geometry->target, 1);
  ResizeJob *job = &pass->arguments.jobs[j];

  *job = (ResizeJob){
    .x = columns.first, .y = rows.first, .width = columns.count, .height = rows.count
  };
  gs_job_taps_update (pass->taps[j], scheme, &scheme->jobs[j], geometry);
  for (int lattice = 0; lattice < GS_N_LATTICES; lattice++) {
    const GsTaps *taps = pass->taps[j][lattice];
    if (!gs_job_reads (&scheme->jobs[j], lattice))
      continue;
    int unit = write_columns (pass, table, &job->taps[lattice], &taps[0]);
    write_rows (table, &job->taps[lattice], &taps[1], pass->gpu.block[j][1], pass->row_chunk, unit);
  }
}

static gboolean
upload_table (GpuResize *pass, const GsPassCall *call, GError **error)
{
  guint slot = pass->next_slot++ % N_SLOTS;
  Table table = { (Word *) (pass->staging->data + slot * pass->table->size), 0,
    pass->table->size / sizeof (Word) };

  if (pass->uploads[slot] && !gs_event_wait (pass->uploads[slot], error))
    return FALSE;
  g_clear_pointer (&pass->uploads[slot], gs_event_unref);
  pass->prepared = (GsGeometry){ 0 };
  for (int j = 0; j < pass->gpu.base.scheme.n_jobs; j++)
    write_job (pass, j, &table, call->geometry);
  if (!gs_queue_upload (
          call->queue, pass->table, 0, table.words, table.used * sizeof (Word), error))
    return FALSE;
  pass->uploads[slot] = gs_queue_signal (call->queue, error);
  if (pass->uploads[slot])
    pass->prepared = *call->geometry;
  return pass->uploads[slot] != NULL;
}

/* The chunks never depend on a size, so that no change of size compiles anything. */
static void
choose_chunks (GpuResize *pass, GString *source)
{
  const GsScheme *scheme = &pass->gpu.base.scheme;
  int fixed_taps = gs_scheme_fixed_taps (scheme);
  int loads = gs_gpu_pass_unrolls (&pass->gpu) ? (fixed_taps == 4 ? 20 : 16) : 8;
  gboolean has_bytes = scheme->config.in.format->components[0].depth == 8;

  pass->tap_chunk = fixed_taps ? fixed_taps : scheme->config.method == GS_METHOD_AREA ? 2 : 4;
  pass->taps_per_word = has_bytes && pass->tap_chunk % 2 == 0 ? 2 : 1;
  /* Narrow windows share few rows, and more work-items then hide more latency. */
  pass->block_rows = pass->tap_chunk == 2 ? 2 : 4;
  pass->row_chunk = MIN (loads / pass->tap_chunk, pass->block_rows * pass->tap_chunk);
  gs_source_define_int (source, "TAPS_PER_WORD", pass->taps_per_word);
  gs_source_define_int (source, "TAP_CHUNK", pass->tap_chunk);
  gs_source_define_int (source, "ROW_CHUNK", pass->row_chunk);
  gs_source_define_int (source, "ONE_TAP_CHUNK", fixed_taps > 0);
}

static gboolean
resize_init (GsPass *base, GError **error)
{
  GpuResize *pass = (GpuResize *) base;
  g_autoptr (GString) source = g_string_new (NULL);

  for (int j = 0; j < base->scheme.n_jobs; j++)
    gs_job_taps_init (pass->taps[j], &base->scheme, &base->scheme.jobs[j]);
  choose_chunks (pass, source);
  if (!gs_gpu_pass_build (&pass->gpu, "resize", source, 1, pass->block_rows, error))
    return FALSE;

  gsize size = table_capacity (pass) * sizeof (Word);
  pass->table = gs_buffer_new (base->device, size, error);
  pass->staging = pass->table ? gs_buffer_new_pinned (base->device, N_SLOTS * size, error) : NULL;
  return pass->staging != NULL;
}

static void
resize_clear (GsPass *base)
{
  GpuResize *pass = (GpuResize *) base;

  for (int slot = 0; slot < N_SLOTS; slot++)
    g_clear_pointer (&pass->uploads[slot], gs_event_unref);
  for (int j = 0; j < GS_N_LATTICES; j++)
    gs_job_taps_clear (pass->taps[j]);
  g_clear_pointer (&pass->staging, gs_buffer_free);
  g_clear_pointer (&pass->table, gs_buffer_free);
  gs_gpu_pass_clear (&pass->gpu);
}

static gboolean
resize_enqueue (GsPass *base, const GsPassCall *call, GError **error)
{
  GpuResize *pass = (GpuResize *) base;
  const GsScheme *scheme = &base->scheme;
  GsArg extra[] = { GS_ARG_VALUE (pass->arguments), GS_ARG_BUFFER (pass->table) };
  int border[GS_MAX_COMPONENTS];
  Frames frames;

  if (!gs_taps_same_geometry (&pass->prepared, call->geometry) && !upload_table (pass, call, error))
    return FALSE;
  gs_output_border (scheme, call->geometry->border, border);
  for (int j = 0; j < scheme->n_jobs; j++) {
    for (int s = 0; s < scheme->jobs[j].n_sinks; s++)
      pass->arguments.jobs[j].borders[s] = gs_texel_pack (&scheme->jobs[j].sinks[s], border);
  }
  gs_gpu_pass_describe (&pass->gpu, call, &frames);
  return gs_gpu_pass_launch (&pass->gpu, call, &frames, extra, G_N_ELEMENTS (extra), error);
}

const GsPassForm gs_gpu_resize_form = { sizeof (GpuResize), resize_init, resize_clear,
  resize_enqueue };
