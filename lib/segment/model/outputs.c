/* Finds how a model's outputs are laid out, and makes the chosen ones the graph's masks. */
#include "nn/import/lower.h"
#include "segment/model/coverage.h"
#include "segment/model/preparation.h"

#include <math.h>

/* How far, as a logarithm, a grid's proportions may be from the picture's. */
#define MAX_MISFIT 0.15

/* A grid that seems to cover more pictures than this across has been misread. */
#define MAX_REACH 4

/* Tokens that were joined with others, and parted again, are only known to be positions. Laid out
 * in the picture's proportions, they are its rows and columns. */
static void
recognise_grid (GsAxes *axes, const GsShape *shape, const GsPictureInput *picture)
{
  for (int axis = 0; axis + 1 < shape->rank && axes->rows * axes->columns == 1; axis++) {
    const int rows = shape->dims[axis], columns = shape->dims[axis + 1];

    if (axes->kinds[axis] == GS_AXIS_PLACES && axes->kinds[axis + 1] == GS_AXIS_PLACES &&
        fabs (log ((double) rows * picture->width / columns / picture->height)) <= MAX_MISFIT) {
      axes->kinds[axis] = GS_AXIS_ROWS;
      axes->kinds[axis + 1] = GS_AXIS_COLUMNS;
      axes->rows = rows;
      axes->columns = columns;
    }
  }
}

static gboolean
may_vanish (const GsNetwork *network, int side)
{
  return side == 1 || (network->follows_frame && side <= GS_VANISHING_SIDE);
}

/* A grid that has the picture's size, or that only rounding keeps from covering it, is all of it.
 */
static void
settle_reach (GsReach reach, int cells, int pixels, int *start, int *length)
{
  const gboolean differs = cells != pixels &&
      fabs (reach.length - pixels) >= reach.length / cells && reach.length <= MAX_REACH * pixels &&
      reach.start + reach.length >= 1 && reach.start <= pixels - 1;

  *start = differs ? (int) lround (reach.start) : 0;
  *length = differs ? MAX ((int) lround (reach.length), 1) : pixels;
}

static GsOutputLayout
find_layout (const GsNetwork *network, const GsShape *shape, GsAxes axes)
{
  int count[GS_N_AXIS_KINDS] = { 0 }, place[GS_N_AXIS_KINDS] = { 0 };

  recognise_grid (&axes, shape, &network->picture);

  GsOutputLayout layout = { .rows = axes.rows, .columns = axes.columns, .channels = 1 };
  for (int axis = 0; axis < shape->rank; axis++) {
    if (shape->dims[axis] == 1)
      continue;
    count[axes.kinds[axis]]++;
    place[axes.kinds[axis]] = axis;
    layout.channels *= axes.kinds[axis] == GS_AXIS_OTHER ? shape->dims[axis] : 1;
    layout.n_axes++;
  }

  const int n_rows = count[GS_AXIS_ROWS] + count[GS_AXIS_PIXELS];
  const int n_columns = count[GS_AXIS_COLUMNS] + count[GS_AXIS_PIXELS];
  layout.flat = count[GS_AXIS_PIXELS] > 0;
  layout.has_places = count[GS_AXIS_PLACES] > 0;
  layout.is_grid = !layout.has_places && count[GS_AXIS_OTHER] <= 1 && layout.channels > 0 &&
      (n_rows == 1 || (n_rows == 0 && may_vanish (network, network->picture.height))) &&
      (n_columns == 1 || (n_columns == 0 && may_vanish (network, network->picture.width)));
  layout.order[0] = place[layout.flat ? GS_AXIS_PIXELS : GS_AXIS_ROWS];
  layout.order[1] = place[layout.flat ? GS_AXIS_PIXELS : GS_AXIS_COLUMNS];
  layout.order[2] = place[GS_AXIS_OTHER];
  /* A single channel keeps its side, so that the layout pass finds transposes that cancel. */
  if (layout.channels == 1)
    layout.order[2] = shape->rank == 4 && shape->dims[3] > 1 ? -1 : shape->rank;
  return layout;
}

/* As [1, rows, columns, channels]. */
static GsNode *
rearrange (GsGraph *graph, GsNode *node, const GsOutputLayout *layout)
{
  const int sizes[] = { layout->rows, layout->columns, layout->channels };
  GsShape stored = { 4, { 1 } };
  int axes[4] = { 0 };

  for (int i = 0; i < 3; i++) {
    axes[1 + i] = 1;
    for (int j = 0; j < 3; j++)
      axes[1 + i] +=
          layout->order[j] < layout->order[i] || (layout->order[j] == layout->order[i] && j < i);
    stored.dims[axes[1 + i]] = sizes[i];
  }
  return gs_build_transpose (graph, gs_build_reshape (graph, node, stored), axes);
}

void
gs_preparation_add_maps (GsPreparation *self, guint output, const GsOutputLayout *l)
{
  const char *name = gs_model_file_output (self->file, output)->name;
  GsNode *node = self->results[output];

  g_string_append_printf (self->report, "output '%s' is %s: %dx%d, %d channel%s\n", name,
      gs_shape_text (&node->shape).text, l->columns, l->rows, l->channels,
      l->channels == 1                                   ? ""
          : l->order[2] < MAX (l->order[0], l->order[1]) ? "s first"
                                                         : "s last");
  gs_graph_set_layer (self->graph, name);
  gs_graph_add_output (self->graph, name, GS_TYPE_F32, rearrange (self->graph, node, l));
}

static gboolean
keep_covered (GsPreparation *self, const char *name, GsPicturePart part, GError **error)
{
  GsPictureInput *picture = &self->network->picture;
  const int x = MAX (picture->seen.x, part.x), y = MAX (picture->seen.y, part.y);
  const int right = MIN (picture->seen.x + picture->seen.width, part.x + part.width);
  const int bottom = MIN (picture->seen.y + picture->seen.height, part.y + part.height);

  if (part.width != picture->width || part.height != picture->height)
    g_string_append_printf (self->report, "output '%s' covers %dx%d of the picture, from %d,%d\n",
        name, part.width, part.height, part.x, part.y);
  picture->seen = (GsPicturePart){ x, y, right - x, bottom - y };
  return (right > x && bottom > y) ||
      gs_fail (error, GS_ERROR_INVALID,
          "output '%s' is for another part of the picture than those before it in output-name",
          name);
}

static gboolean
add_mask (GsPreparation *self, guint index, GError **error)
{
  const guint output = self->chosen[index];
  const char *name = gs_model_file_output (self->file, output)->name;
  const GsOutputLayout *l = &self->layouts[output];

  if (!l->is_grid || l->channels > GS_MAX_CLASSES)
    return gs_fail (error, GS_ERROR_UNSUPPORTED,
        "output '%s', of shape %s, is not a mask of the picture's rows and columns and up to %d "
        "classes",
        name, gs_shape_text (&self->results[output]->shape).text, GS_MAX_CLASSES);
  self->network->masks[index] = (GsMaskOutput){ .name = g_strdup (name),
    .channels = l->channels,
    .may_be_translucent = l->channels == 1 && !self->model->known,
    .width = l->columns,
    .height = l->rows,
    .scale_x = 1,
    .scale_y = 1,
    .covered = l->covered };
  gs_preparation_add_maps (self, output, l);
  return keep_covered (self, name, l->covered, error);
}

void
gs_preparation_find_layouts (GsPreparation *self)
{
  g_autofree GsAxes *axes = gs_graph_find_axes (self->graph);
  g_autofree GsCoverage *coverage = gs_graph_find_coverage (self->graph, axes);
  GsPictureInput *picture = &self->network->picture;

  picture->seen = (GsPicturePart){ 0, 0, picture->width, picture->height };
  for (guint o = 0; o < self->file->outputs->len; o++) {
    const guint id = self->results[o]->id;
    GsOutputLayout *l = &self->layouts[o];

    *l = find_layout (self->network, &self->results[o]->shape, axes[id]);
    settle_reach (coverage[id].rows, l->rows, picture->height, &l->covered.y, &l->covered.height);
    settle_reach (
        coverage[id].columns, l->columns, picture->width, &l->covered.x, &l->covered.width);
  }
}

gboolean
gs_preparation_add_masks (GsPreparation *self, GError **error)
{
  if (!gs_preparation_choose_masks (self, error))
    return FALSE;
  if (self->inputs[self->picture].takes_matte &&
      self->inputs[self->picture].output != self->chosen[0])
    return gs_fail (error, GS_ERROR_INVALID,
        "states: the picture's fourth channel can take only the mask that is drawn, '%s'",
        gs_model_file_output (self->file, self->chosen[0])->name);
  self->network->n_masks = self->n_chosen;
  self->network->masks = g_new0 (GsMaskOutput, self->n_chosen);
  for (guint i = 0; i < self->network->n_masks; i++)
    if (!add_mask (self, i, error))
      return FALSE;
  return TRUE;
}
