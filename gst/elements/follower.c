#include "elements/follower.h"

#include "core/gpuseg.h"
#include "image/matrix.h"
#include "segment/framing.h"

#include <math.h>

/* A frame this much older has finished, download included. */
#define DELAY GST_GPUSEG_FRAMES_IN_FLIGHT

#define GRID 128
#define MIN_AREA 0.002 /* of the picture; less is noise */
#define STRAY 0.005    /* of the foreground, which may lie past each side of its box */
#define CROWD 1.25     /* widest windows; of a wider foreground, a part is chosen */
#define LOYALTY 1.5    /* how much more the part that is being shown weighs */
#define USUAL_STEP (1.0 / 30)
#define MAX_STEP 1.0

typedef struct {
  GstBuffer *matte; /* NULL if the frame had none */
  double matrix[9]; /* from a point of the grid to a pixel of it */
} Sighting;

struct GstGpusegFollower {
  GstGpusegBase *element;
  GsOrientation orientation;
  Sighting earlier[DELAY];
  guint next;
  GstClockTime last_time;
  gboolean has_warned;
  GsFraming framing;
  double centre[2], size; /* the shot, with its centre in parts of the upright picture */
};

GstGpusegFollower *
gst_gpuseg_follower_new (GstGpusegBase *element, GsOrientation orientation)
{
  const GstGpusegFollower self = {
    .element = element,
    .orientation = orientation,
    .last_time = GST_CLOCK_TIME_NONE,
    .centre = { 0.5, 0.5 },
    .size = 1,
  };
  return g_memdup2 (&self, sizeof self);
}

void
gst_gpuseg_follower_free (GstGpusegFollower *self)
{
  for (guint i = 0; i < DELAY; i++)
    gst_clear_buffer (&self->earlier[i].matte);
  g_free (self);
}

/* Counts the foreground's points in each column and row of the upright grid, and returns their
 * number. */
static guint
count_foreground (const Sighting *sighting, GsOrientation orientation, guint counts[2][GRID])
{
  const GstVideoMeta *layout = sighting->matte ? gst_buffer_get_video_meta (sighting->matte) : NULL;
  GstMapInfo map;
  guint total = 0;

  if (!layout || !gst_buffer_map (sighting->matte, &map, GST_MAP_READ))
    return 0;
  for (int i = 0; i < GRID * GRID; i++) {
    const int column = i % GRID, row = i / GRID;
    const GsRect cell = gs_orientation_lay_rect (
        orientation, (GsRect){ column, row, 1, 1 }, (GsExtent){ GRID, GRID });
    double at[2];

    if (!gs_matrix_apply (sighting->matrix, (double[]){ cell.x, cell.y }, at) ||
        !(at[0] > -0.5 && at[0] < layout->width - 0.5 && at[1] > -0.5 &&
            at[1] < layout->height - 0.5))
      continue;
    const gsize offset =
        layout->offset[0] + (gsize) (at[1] + 0.5) * layout->stride[0] + (gsize) (at[0] + 0.5);
    const gboolean is_foreground = offset < map.size && map.data[offset] > 127;
    counts[0][column] += is_foreground;
    counts[1][row] += is_foreground;
    total += is_foreground;
  }
  gst_buffer_unmap (sighting->matte, &map);
  return total;
}

/* The middle of the fullest window that is @width columns wide. The middle of two people who stand
 * far apart would show neither. */
static double
find_fullest (const guint columns[GRID], double width, double shown)
{
  double best = 0, middle = shown;

  for (int i = 0; i < GRID; i++) {
    double weight = 0;
    for (int j = 0; j < GRID; j++)
      weight += columns[j] * fmax (1 - pow (2 * (j - i) / width, 2), 0);
    weight *= fabs (i + 0.5 - shown) < width / 2 ? LOYALTY : 1;
    if (weight > best) {
      best = weight;
      middle = i + 0.5;
    }
  }
  return middle;
}

static gboolean
find_subject (const GstGpusegFollower *self, const Sighting *sighting, const double picture[2],
    GsSubject *subject)
{
  guint counts[2][GRID] = { 0 };
  const guint total = count_foreground (sighting, self->orientation, counts);

  if (total < MIN_AREA * GRID * GRID)
    return FALSE;
  for (int axis = 0; axis < 2; axis++) {
    int low = 0, high = GRID - 1;
    for (guint sum = 0; (sum += counts[axis][low]) <= STRAY * total;)
      low++;
    for (guint sum = 0; (sum += counts[axis][high]) <= STRAY * total;)
      high--;
    subject->low[axis] = picture[axis] * low / GRID;
    subject->high[axis] = picture[axis] * (high + 1) / GRID;
  }
  if (subject->high[0] - subject->low[0] > CROWD) {
    const double middle = find_fullest (counts[0], GRID / picture[0], GRID * self->centre[0]);
    subject->low[0] = picture[0] * middle / GRID - 0.5;
    subject->high[0] = subject->low[0] + 1;
  }
  return TRUE;
}

/* The source's upright size, in widest windows. */
static void
measure_picture (const GstGpusegFollower *self, const GsGeometry *geometry, double picture[2])
{
  const GstVideoInfo *in = &self->element->in_info, *out = &self->element->out_info;
  const double from =
      (double) geometry->source.width * MAX (in->par_n, 1) / in->par_d / geometry->source.height;
  const double to =
      (double) geometry->target.width * MAX (out->par_n, 1) / out->par_d / geometry->target.height;

  picture[self->orientation.transposed] = fmax (from / to, 1);
  picture[!self->orientation.transposed] = fmax (to / from, 1);
}

static double
take_step (GstGpusegFollower *self, GstClockTime now)
{
  const GstClockTime before = self->last_time;

  self->last_time = now;
  return GST_CLOCK_TIME_IS_VALID (now) && GST_CLOCK_TIME_IS_VALID (before)
      ? fmin (fabs ((double) GST_CLOCK_DIFF (before, now)) / GST_SECOND, MAX_STEP)
      : USUAL_STEP;
}

static void
warn_of_no_mask (GstGpusegFollower *self)
{
  g_autoptr (GError) warning = g_error_new_literal (GS_ERROR, GS_ERROR_INVALID,
      "follow=true finds no mask on the frames, so it shows the whole view; put gpusegment before "
      "it, with nothing between that drops its metas");

  gst_gpuseg_base_post_warning (self->element, warning);
  self->has_warned = TRUE;
}

gboolean
gst_gpuseg_follower_note (
    GstGpusegFollower *self, const GstGpusegWork *work, const GsGeometry *geometry, GError **error)
{
  Sighting *slot = &self->earlier[self->next++ % DELAY];
  GstCustomMeta *meta = gst_gpuseg_mask_meta_nth (work->in_buffer, 0);
  const GsRect *source = &geometry->source;
  const double across = (double) source->width / GRID, down = (double) source->height / GRID;
  const double grid[9] = { across, 0, source->x + (across - 1) / 2, 0, down,
    source->y + (down - 1) / 2, 0, 0, 1 };
  double picture[2];
  GsSubject subject;

  measure_picture (self, geometry, picture);
  const GsShot shot = gs_framing_step (&self->framing, picture,
      find_subject (self, slot, picture, &subject) ? &subject : NULL,
      take_step (self, GST_BUFFER_PTS (work->in_buffer)));
  for (int axis = 0; axis < 2; axis++)
    self->centre[axis] = shot.centre[axis] / picture[axis];
  self->size = shot.size;

  gst_buffer_replace (&slot->matte, meta ? gst_gpuseg_mask_meta_get_matte (meta) : NULL);
  if (!slot->matte) {
    if (!self->has_warned)
      warn_of_no_mask (self);
    return TRUE;
  }
  gst_gpuseg_mask_meta_get_matrix (meta, slot->matrix);
  gs_matrix_multiply (slot->matrix, grid, slot->matrix);
  return gst_gpuseg_frames_prefetch (work->frames, slot->matte, error);
}

GsRect
gst_gpuseg_follower_get_window (const GstGpusegFollower *self, const GsGeometry *geometry)
{
  const GsRect *source = &geometry->source;
  const GsExtent size = gs_orientation_turn_size (
      self->orientation, (GsExtent){ source->width * GS_SUBPIXELS, source->height * GS_SUBPIXELS });
  double picture[2];
  int start[2], length[2];

  measure_picture (self, geometry, picture);
  for (int axis = 0; axis < 2; axis++) {
    const int whole = axis ? size.height : size.width;
    length[axis] = CLAMP (lround (whole * self->size / picture[axis]), 1, whole);
    start[axis] =
        CLAMP (lround (whole * self->centre[axis] - length[axis] / 2.0), 0, whole - length[axis]);
  }

  GsRect window = gs_orientation_lay_rect (
      self->orientation, (GsRect){ start[0], start[1], length[0], length[1] }, size);
  window.x += source->x * GS_SUBPIXELS;
  window.y += source->y * GS_SUBPIXELS;
  return window;
}
