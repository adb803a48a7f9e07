/* The k best of each line, through a heap whose root is the worst of the best so far. */
#include "nn/exec/cpu/layers/layers.h"

/* An element's standing, then its position inverted: the greater entry wins, and none are equal. */
typedef guint64 __attribute__ ((may_alias)) Entry;

#define SIGN 0x80000000U
#define INFINITE 0x7f800000U

static inline Entry
make_entry (const float *line, guint32 position, guint32 flip)
{
  guint32 bits;
  memcpy (&bits, line + position, sizeof bits);
  guint32 size = bits & ~SIGN;
  guint32 standing = size > INFINITE ? G_MAXUINT32 : bits & SIGN ? SIGN - size : SIGN + size;
  return (Entry) (standing ^ flip) << 32 | ~position;
}

/* Puts @entry at @at, or as far below as it belongs. */
static inline void
sift_down (Entry *heap, gsize count, gsize at, Entry entry)
{
  for (gsize child; (child = 2 * at + 1) < count; at = child) {
    child += child + 1 < count && heap[child + 1] < heap[child];
    if (entry < heap[child])
      break;
    heap[at] = heap[child];
  }
  heap[at] = entry;
}

static void
rank_line (float *out, const float *line, guint32 n, guint32 k, guint32 flip, Entry *heap)
{
  for (guint32 i = k; i-- > 0;)
    sift_down (heap, k, i, make_entry (line, i, flip));
  for (guint32 i = k; i < n; i++) {
    Entry entry = make_entry (line, i, flip);
    if (entry > heap[0])
      sift_down (heap, k, 0, entry);
  }
  for (guint32 left = k; left-- > 0;) {
    out[left] = (float) (guint32) ~heap[0];
    sift_down (heap, left, 0, heap[left]);
  }
}

static void
run_top_k (const GsCpuLayer *layer, const GsCpuBand *band, int y)
{
  const GsParams *params = &layer->node->params;
  const float *in = gs_cpu_get_input (layer, band, 0, y);
  float *out = gs_cpu_get_output (layer, band, y);
  gsize n = gs_node_get_extents (layer->node).n, k = params->top_k.k;
  for (gsize line = 0; line < gs_cpu_row_size (layer->output, y) / k; line++)
    rank_line (out + line * k, in + line * n, n, k, params->top_k.smallest ? G_MAXUINT32 : 0,
        (Entry *) band->scratch);
}

GsCpuValue *
gs_cpu_lower_top_k (GsCpuProgram *program, const GsNode *node)
{
  static const GsCpuLayerClass klass = { .name = "top_k", .run = run_top_k };
  GsCpuValue *x = gs_cpu_value (program, node->inputs[0]);
  GsExtents extents = gs_node_get_extents (node);
  gsize k = node->params.top_k.k, width = gs_cpu_pick_lines (program, x, extents);
  GsCpuLayer *layer = gs_cpu_add_layer (program, GsCpuLayer, &klass, extents.outer * k, width * k);
  gs_cpu_layer_read (program, layer, x, GS_CPU_READ_ROW, width * extents.n);
  layer->temporary = k * sizeof (Entry) / sizeof (float);
  layer->row_cycles = width * (3.0 * extents.n + 30.0 * k * g_bit_storage (k));
  return layer->output;
}
