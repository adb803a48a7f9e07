#include "nn/ir/view.h"

static gboolean
append_run (GsView *view, gssize size, gssize stride)
{
  if (size == 1)
    return TRUE;
  if (view->n_runs > 0 && view->runs[view->n_runs - 1].stride == size * stride)
    size *= view->runs[--view->n_runs].size;
  if (view->n_runs == GS_MAX_VIEW_RUNS)
    return FALSE;
  view->runs[view->n_runs].size = size;
  view->runs[view->n_runs++].stride = stride;
  return TRUE;
}

GsView
gs_view_of_rows (gsize rows, gsize channels, gsize pitch)
{
  GsView view = { 0 };

  append_run (&view, (gssize) rows, (gssize) pitch);
  append_run (&view, (gssize) channels, 1);
  return view;
}

/* Runs and axes each cover a range of place values in the row-major index. */
gboolean
gs_view_get_axis (const GsView *view, const GsShape *shape, int axis, GsView *part)
{
  const gssize low = (gssize) gs_shape_span (shape, axis + 1, shape->rank);
  const gssize high = low * shape->dims[axis];
  gssize top = (gssize) gs_shape_count (shape);

  *part = (GsView){ 0 };
  for (int i = 0; i < view->n_runs; top /= view->runs[i++].size) {
    const gssize bottom = top / view->runs[i].size, from = MAX (low, bottom), to = MIN (high, top);

    if (from >= to)
      continue;
    if (from % bottom != 0 || to % from != 0 || top % to != 0)
      return FALSE;
    append_run (part, to / from, view->runs[i].stride * (from / bottom));
  }
  return TRUE;
}

gboolean
gs_view_apply_copy (GsView *view, const GsNode *copy)
{
  const GsShape *from = &copy->inputs[0]->shape;
  const GsWalk *walk = &copy->params.walk;
  GsView result = { .offset = view->offset }, part;

  for (int axis = 0; axis < copy->shape.rank; axis++) {
    const int size = copy->shape.dims[axis], step = walk->step[axis];
    gboolean ok = gs_view_get_axis (view, from, walk->axes[axis], &part);

    if (step == 1 && size == from->dims[walk->axes[axis]]) {
      for (int i = 0; ok && i < part.n_runs; i++)
        ok = append_run (&result, part.runs[i].size, part.runs[i].stride);
    } else {
      result.offset += walk->start[axis] * part.runs[0].stride;
      ok = ok && part.n_runs <= 1 && append_run (&result, size, step * part.runs[0].stride);
    }
    if (!ok)
      return FALSE;
  }
  *view = result;
  return TRUE;
}
