/* Samples a picture at positions that the model computes. */
#include "nn/import/lower.h"

/* The one or two taps of every sample along one axis. */
typedef struct {
  int n;
  GsNode *index[2], *weight[2];
} Taps;

static Taps
find_taps (GsGraph *graph, GsNode *position, int size, gboolean nearest)
{
  GsNode *first = gs_build_unary (graph, nearest ? GS_UNARY_ROUND : GS_UNARY_FLOOR, position, 0, 0);
  GsNode *fraction = gs_build_binary (graph, GS_BINARY_SUB, position, first);
  Taps taps = { .n = nearest ? 1 : 2 };

  for (int t = 0; t < taps.n; t++) {
    GsNode *index = t ? gs_build_unary (graph, GS_UNARY_AFFINE, first, 1, 1) : first;
    GsNode *clamped = gs_build_clip (graph, index, 0, (float) size - 1, 0);
    GsNode *weight = nearest ? gs_build_scalar (graph, 1)
        : t                  ? fraction
                             : gs_build_unary (graph, GS_UNARY_AFFINE, fraction, -1, 1);

    taps.index[t] = gs_build_retype (graph, clamped, GS_TYPE_I32);
    taps.weight[t] =
        gs_build_select (graph, gs_build_binary (graph, GS_BINARY_EQUAL, index, clamped), weight,
            gs_build_scalar (graph, 0));
  }
  return taps;
}

GsNode *
gs_lower_sample (GsGraph *graph, GsNode *x, GsNode *rows, GsNode *columns, gboolean nearest)
{
  if (!x)
    return NULL;

  const Taps down = find_taps (graph, rows, x->shape.dims[1], nearest);
  const Taps across = find_taps (graph, columns, x->shape.dims[2], nearest);
  GsNode *sum = NULL;

  for (int t = 0; t < down.n * across.n; t++) {
    const int r = t / across.n, c = t % across.n;
    GsNode *where = gs_build_concat (graph, (GsNode *[]){ down.index[r], across.index[c] }, 2, 3);
    GsNode *term = where ? gs_lower_gather_nd (graph, x, where, 1) : NULL;

    term = gs_build_binary (graph, GS_BINARY_MUL, term,
        gs_build_binary (graph, GS_BINARY_MUL, down.weight[r], across.weight[c]));
    sum = t ? gs_build_binary (graph, GS_BINARY_ADD, sum, term) : term;
  }
  return sum;
}
