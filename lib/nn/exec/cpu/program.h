/* A graph lowered for the CPU: a list of layers, each of which makes one value row by row.
 *
 * A value is a dense fp32 tensor, cut into rows as its maker sees fit. A layer says which rows it
 * reads, and never knows where they lie, so that a schedule may pass them on through the cache
 * without ever storing the whole tensor. */
#pragma once

#include "nn/exec/cpu/simd/kernels.h"
#include "nn/exec/executor.h"

#define GS_CPU_MAX_TABLE (1 << 24) /* entries, for one layer */

/* Optimisations that can be left out, which $GPUSEG_CPU_SKIP does by name. */
typedef enum {
  GS_CPU_OPTIMISE_REORDER = 1 << 0,   /* swaps operators to do less arithmetic */
  GS_CPU_OPTIMISE_WINOGRAD = 1 << 1,  /* 3x3 convolutions in fewer multiplications */
  GS_CPU_OPTIMISE_FUSE = 1 << 2,      /* element-wise layers become steps of the layer before */
  GS_CPU_OPTIMISE_STREAM = 1 << 3,    /* a sweep holds more than one layer */
  GS_CPU_OPTIMISE_ORDER = 1 << 4,     /* reductions run early, and enlargements late */
  GS_CPU_OPTIMISE_ATTENTION = 1 << 5, /* two products and a softmax become one layer */
  GS_CPU_OPTIMISE_INTEGERS = 1 << 6,  /* quantised convolutions multiply integers */
  GS_CPU_OPTIMISE_TABLES = 1 << 7,    /* functions of a quantised tensor are looked up */
  GS_CPU_OPTIMISE_ALL = (1 << 8) - 1,
} GsCpuOptimisations;

typedef struct {
  GsIsa isa;
  gboolean byte_products; /* whether the byte kernels may run */
  GsCpuOptimisations skip;
  int bands;        /* the most that a sweep is cut into; 0: one for each thread */
  gboolean stress;  /* for tests: the longest sweeps in the most bands, whatever that costs */
  gsize cache_size; /* bytes that one core keeps close */
} GsCpuTuning;

typedef struct GsCpuLayer GsCpuLayer;
typedef struct GsCpuSweep GsCpuSweep;
typedef struct GsCpuDnnl GsCpuDnnl;

/* Rows first to end - 1. */
typedef struct {
  int first, end;
} GsCpuSpan;

typedef struct {
  float *data; /* the whole tensor; NULL if only a few rows exist at a time */
  gsize size;
  gsize row_size; /* the last row may be shorter */
  int rows;
  GsCpuLayer *maker; /* NULL for inputs and constants, which have no rows */
  guint n_uses;
  gboolean is_port;

  /* Set by the scheduler. */
  const GsCpuSweep *sweep;
  int first_place; /* of row 0, in GsCpuBand.places */
  guint last_reader, first_whole_reader;
} GsCpuValue;

typedef enum {
  GS_CPU_READ_ROW,    /* row y for row y */
  GS_CPU_READ_WINDOW, /* the rows in the layer's window table */
  GS_CPU_READ_SPREAD, /* row y / spread for row y */
  GS_CPU_READ_WHOLE,  /* anything, through GsCpuValue.data */
} GsCpuRead;

typedef struct {
  GsCpuValue *value;
  GsCpuRead read;
  gsize row_size; /* as the reader sees it */
  int spread;
} GsCpuOperand;

/* A GsCpuStep whose operand is yet to be found. */
typedef struct {
  GsCpuStep step;
  int operand;      /* among the layer's, or -1 */
  const float *own; /* else any constants, one for each channel */
} GsCpuLayerStep;

/* One thread's view of a sweep. */
typedef struct {
  const GsCpuSweep *sweep;
  const gint32 *places; /* each row's offset in the scratch memory, or -1 if it is in the tensor */
  float *scratch;       /* starts with the running layer's temporary floats */
  const float **window; /* room for the running layer's window, twice */
  GError **error;       /* set at most once */
} GsCpuBand;

typedef struct {
  const char *name;
  /* Makes the block of rows that starts at @y. */
  void (*run) (const GsCpuLayer *layer, const GsCpuBand *band, int y);
  gboolean writes_whole; /* through GsCpuValue.data */
  /* In place of run(), for a layer on a GPU: see offload.h. */
  gboolean (*enqueue) (const GsCpuLayer *layer, GsQueue *queue, GError **error);
} GsCpuLayerClass;

/* The first member of each kind's own struct. */
struct GsCpuLayer {
  const GsCpuLayerClass *klass;
  const GsCpuKernels *kernels;
  GsCpuValue *output;
  GsCpuOperand *operands;
  guint n_operands;
  int block;  /* rows that are made together */
  int height; /* blocks start afresh after this many rows, so that none spans two pictures */
  gsize temporary;

  /* For each block, the rows of its taps (-1 outside the picture), and a span that holds them and
   * never moves back. */
  int window_taps;
  int *window;
  GsCpuSpan *reach;

  /* Layers that write through a GsCpuTarget have channels. Their kernel may take @repeat narrow
   * pixels as one. */
  int channels, repeat, width;
  int n_steps;
  GsCpuLayerStep steps[GS_CPU_MAX_STEPS];

  /* Estimates, for choosing sweeps. */
  double row_cycles;
  gsize weight_bytes;

  const GsNode *node;
  guint index;
};

/* Errors stick, as in a graph's builder: layers are still added after one, but never run. */
typedef struct {
  GsExecutorSetup setup;
  GsCpuTuning tuning;
  guint n_threads;
  const GsCpuKernels *kernels;
  GsCpuDnnl *dnnl; /* on the CPU, made on first use */

  GsGraph *graph;
  const GsNode *node;  /* being lowered */
  GsCpuValue **values; /* by node */
  GPtrArray *layers;

  GPtrArray *memory, *shared;
  gsize weight_bytes, total_rows;
  GError *error;
} GsCpuProgram;

/* ---- Building ---- */

/* Lowers @setup's graph, and optimises the result. */
GsCpuProgram *gs_cpu_program_new (
    const GsExecutorSetup *setup, const GsCpuTuning *tuning, GError **error);
void gs_cpu_program_free (GsCpuProgram *program);

/* Whether @count is within @limit and all is well so far. If it is not, fails the program: layers
 * call this before they make a table whose size the model controls. */
gboolean gs_cpu_check_limit (GsCpuProgram *program, const char *what, guint64 count, guint64 limit);

/* Zeroed, with slack, and freed with the program. */
#define gs_cpu_new(program, type, count) \
  ((type *) gs_cpu_allocate (program, sizeof (type) * (count)))
gpointer gs_cpu_allocate (GsCpuProgram *program, gsize size);

/* Zeroes new memory, and asks for huge pages where it is large. */
void gs_cpu_clear_memory (gpointer memory, gsize size);

/* Fills zeroed memory. It may fail only by returning FALSE with @error set. */
typedef gboolean (*GsCpuFillFunc) (float *to, gconstpointer data, GError **error);

/* Returns @count read-only floats, which all equal programs on the device share. @node and @tag
 * name them. */
const float *gs_cpu_share (GsCpuProgram *program, const GsNode *node, const char *tag, gsize count,
    GsCpuFillFunc fill, gconstpointer data);
const float *gs_cpu_share_constant (GsCpuProgram *program, const GsNode *constant);
const float *gs_cpu_share_zeros (GsCpuProgram *program, gsize count);

/* The value of a node that is lowered already, or is an input or a constant. */
GsCpuValue *gs_cpu_value (GsCpuProgram *program, const GsNode *node);

/* Appends a layer of @type that makes @size floats. */
#define gs_cpu_add_layer(program, type, klass, size, row_size) \
  ((type *) gs_cpu_append_layer (program, sizeof (type), klass, size, row_size))
GsCpuLayer *gs_cpu_append_layer (GsCpuProgram *program, gsize struct_size,
    const GsCpuLayerClass *klass, gsize size, gsize row_size);

/* Returns the operand's number. GS_CPU_READ_SPREAD gives row 0 to all, until its spread is set. */
int gs_cpu_layer_read (
    GsCpuProgram *program, GsCpuLayer *layer, GsCpuValue *value, GsCpuRead read, gsize row_size);

/* Says that the layer writes through gs_cpu_get_target(), and so can take steps. */
void gs_cpu_layer_set_pixels (GsCpuProgram *program, GsCpuLayer *layer, int channels, int repeat);

/* Returns the row of one picture that tap @tap of its output row @y reads; any that is outside. */
typedef gint64 (*GsCpuTapFunc) (const GsCpuLayer *layer, int y, int tap);

/* Makes @input, an NHWC tensor, operand 0 and fills the window table. Set the block first. */
void gs_cpu_layer_read_window (
    GsCpuProgram *program, GsCpuLayer *layer, const GsNode *input, int taps, GsCpuTapFunc func);

/* Only the table, for an operand 0 that has the rows of pictures of @shape. */
void gs_cpu_layer_set_window (
    GsCpuProgram *program, GsCpuLayer *layer, const GsShape *shape, int taps, GsCpuTapFunc func);

/* The pixels in a row, for a layer that treats each of @input's pixels alone and makes
 * @out_channels of them. */
int gs_cpu_pick_width (
    const GsCpuProgram *program, const GsCpuValue *input, gsize channels, gsize out_channels);

/* ---- Running ---- */

/* The number of the block that holds row @y. */
static inline int
gs_cpu_find_block (const GsCpuLayer *layer, int y)
{
  return y / layer->height * gs_cpu_ceil_div (layer->height, layer->block) +
      y % layer->height / layer->block;
}

static inline int
gs_cpu_count_blocks (const GsCpuLayer *layer)
{
  return gs_cpu_find_block (layer, layer->output->rows - 1) + 1;
}

/* The first row of block number @block; for their count, the end of the last. */
static inline int
gs_cpu_block_start (const GsCpuLayer *layer, int block)
{
  int each = gs_cpu_ceil_div (layer->height, layer->block);
  return block / each * layer->height + block % each * layer->block;
}

/* The rows of the block that holds row @y. */
static inline GsCpuSpan
gs_cpu_block_around (const GsCpuLayer *layer, int y)
{
  int within = y % layer->height, first = y - within % layer->block;
  return (GsCpuSpan){ first, MIN (first + layer->block, y - within + layer->height) };
}

static inline float *
gs_cpu_locate (const GsCpuBand *band, const GsCpuValue *value, int y, gsize row_size)
{
  gint32 place = value->sweep == band->sweep ? band->places[value->first_place + y] : -1;
  return place >= 0 ? band->scratch + place : value->data + y * row_size;
}

/* What the layer reads of @operand for its row @y; or row @y itself, if it reads a window. */
static inline const float *
gs_cpu_get_input (const GsCpuLayer *layer, const GsCpuBand *band, int operand, int y)
{
  const GsCpuOperand *from = &layer->operands[operand];
  return gs_cpu_locate (band, from->value, from->spread ? y / from->spread : y, from->row_size);
}

static inline float *
gs_cpu_get_output (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  return gs_cpu_locate (band, layer->output, y, layer->output->row_size);
}

static inline gsize
gs_cpu_row_size (const GsCpuValue *value, int y)
{
  return MIN (value->row_size, value->size - y * value->row_size);
}

/* Operand 0's rows for block number @block; NULL for those outside the picture. */
const float *const *gs_cpu_get_window (const GsCpuLayer *layer, const GsCpuBand *band, int block);

void gs_cpu_get_target (const GsCpuLayer *layer, const GsCpuBand *band, int y, GsCpuTarget *target);

/* Narrows @target to @channels from @channel, on every @x_step th pixel from @x. */
void gs_cpu_target_narrow (GsCpuTarget *target, int channel, int channels, int x, int x_step);
