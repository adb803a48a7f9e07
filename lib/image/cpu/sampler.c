/* Chooses a resize's route for one source, and makes the tables for blending. */
#include "image/cpu/cpu.h"

#define WINDOW 16
#define GROUP 8 /* bytes made from a window */

void
gs_sampler_init (GsSampler *sampler, const GsJob *job, const GsTexel *source)
{
  gsize bytes = (gsize) job->size[0] * gs_blend_step (source->bytes) + GS_CPU_OVERHANG;

  sampler->windows = g_new0 (guint32, bytes / GROUP);
  sampler->picks = g_new0 (guint16, bytes);
  sampler->weights = g_new0 (guint16, bytes);
}

void
gs_sampler_clear (GsSampler *sampler)
{
  g_clear_pointer (&sampler->windows, g_free);
  g_clear_pointer (&sampler->picks, g_free);
  g_clear_pointer (&sampler->weights, g_free);
}

/* Fails if some group's taps do not fit one window. Gathered pairs always do. */
static gboolean
fill_tables (GsSampler *sampler, int bytes, const GsTaps *taps, gboolean gathered, int row_bytes)
{
  int step = gs_blend_step (bytes), per_group = GROUP / step, window = 0;

  for (int i = 0; i < taps->target.count; i++) {
    int start = gathered ? 2 * step * i : taps->starts[i] * bytes;
    guint16 weight = taps->n_taps == 2 ? lrint (taps->weights[2 * i + 1] * G_MAXUINT16) : 0;
    if (i % per_group == 0) {
      window = gathered ? start : MIN (start, row_bytes - WINDOW);
      sampler->windows[i / per_group] = MAX (window, 0);
    }
    if (window < 0 || start + taps->n_taps * bytes > window + WINDOW)
      return FALSE;
    for (int b = 0; b < step; b++) {
      sampler->picks[i * step + b] = (start - window + MIN (b, bytes - 1)) << 8 | 0x80;
      sampler->weights[i * step + b] = weight;
    }
  }
  /* The last vector may reach past the picture, into windows left from another route. */
  for (int i = 0; i < GS_CPU_OVERHANG / GROUP - 1; i++)
    sampler->windows[(taps->target.count + per_group - 1) / per_group + i] = 0;
  return TRUE;
}

static gboolean
is_consecutive (const GsTaps *taps)
{
  for (int i = 1; i < taps->target.count; i++) {
    if (taps->starts[i] != taps->starts[0] + i)
      return FALSE;
  }
  return TRUE;
}

/* Blending has no negative weights, which wider filters keep in a source of two samples. */
static gboolean
can_blend (const GsTaps *taps)
{
  for (int i = 0; taps->n_taps == 2 && i < 2 * taps->target.count; i++) {
    if (taps->weights[i] < 0)
      return FALSE;
  }
  return taps->n_taps <= 2;
}

void
gs_sampler_update (GsSampler *sampler, const GsTexel *source, const GsTaps taps[2], gsize row_bytes)
{
  gboolean one_tap = taps[0].n_taps == 1 && taps[1].n_taps == 1;
  gboolean blends = source->depth == 8 && can_blend (&taps[0]) && can_blend (&taps[1]);

  if (one_tap)
    sampler->route = is_consecutive (&taps[0]) ? GS_ROUTE_IN_PLACE : GS_ROUTE_PICK;
  else if (blends && fill_tables (sampler, source->bytes, &taps[0], FALSE, row_bytes))
    sampler->route = GS_ROUTE_BLEND;
  else if (blends && taps[0].n_taps == 2 && fill_tables (sampler, source->bytes, &taps[0], TRUE, 0))
    sampler->route = GS_ROUTE_GATHER;
  else
    sampler->route = GS_ROUTE_FILTER;
}
