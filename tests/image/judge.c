#include "judge.h"

#include <math.h>
#include <string.h>

Picture *
picture_new (const GsFrameDesc *desc, Layout layout)
{
  Picture *picture = g_new0 (Picture, 1);
  g_autoptr (GRand) noise = g_rand_new_with_seed (g_test_rand_int ());
  gsize size = 0, unit = layout == LAYOUT_ALIGNED ? 4 : 1;

  picture->desc = *desc;
  for (guint p = 0; p < desc->format->n_planes; p++) {
    gsize row = gs_format_row_bytes (desc->format, p, desc->width);
    GsPlane *plane = &picture->frame.planes[p];
    plane->buffer = &picture->host;
    plane->offset = ((size + unit - 1) / unit + g_rand_int_range (noise, 0, 4)) * unit;
    plane->stride = ((row + unit - 1) / unit + g_rand_int_range (noise, 0, 4)) * unit;
    size = plane->offset +
        (gs_format_plane_rows (desc->format, p, desc->height) - 1) * plane->stride + row;
  }
  picture->host = gs_buffer_wrap (g_malloc (size), size);
  for (gsize i = 0; i < size; i++)
    picture->host.data[i] = g_rand_int (noise);
  return picture;
}

void
picture_free (Picture *picture)
{
  g_free (picture->host.data);
  g_free (picture);
}

GsFrameDesc
describe (const char *name, int width, int height)
{
  const GsFormat *format = gs_format_find (name);

  g_assert_nonnull (format);
  return (GsFrameDesc){ format, width, height,
    { GS_MATRIX_BT601, format->model != GS_MODEL_YUV, TRUE, FALSE, GS_TRANSFER_SDR,
        GS_PRIMARIES_BT709 } };
}

GsPass *
build_pass (GsDevice *device, const GsPassConfig *config)
{
  g_autoptr (GError) error = NULL;
  GsPass *pass = gs_pass_new (device, config, &error);

  g_assert_no_error (error);
  return pass;
}

static const guint8 guard[GS_FRAME_PADDING] = { 0 };

static GsBuffer *
upload (GsQueue *queue, const Picture *picture, GsFrame *frame)
{
  gsize size = picture->host.size;
  GsBuffer *buffer = gs_buffer_new (gs_queue_get_device (queue), size + sizeof guard, NULL);

  g_assert_true (buffer && gs_queue_upload (queue, buffer, 0, picture->host.data, size, NULL));
  g_assert_true (gs_queue_upload (queue, buffer, size, guard, sizeof guard, NULL));
  for (int p = 0; p < GS_MAX_PLANES; p++)
    frame->planes[p].buffer = buffer;
  return buffer;
}

void
run_pass (
    GsDevice *device, GsPass *pass, const Picture *in, Picture *out, const GsGeometry *geometry)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GsQueue) queue = gs_queue_new (device, &error);
  gboolean copies = !gs_device_is_cpu (device);
  GsFrame from = in->frame, to = out->frame;
  g_autoptr (GsBuffer) source = copies ? upload (queue, in, &from) : NULL;
  g_autoptr (GsBuffer) target = copies ? upload (queue, out, &to) : NULL;
  GsDeviceCounters before = gs_device_counters ();
  guint8 after[sizeof guard] = { 0 };

  gs_pass_enqueue (pass, queue, &from, &to, geometry, 0, &error);
  g_assert_no_error (error);
  g_assert_cmpuint (gs_device_counters ().allocations, ==, before.allocations);
  g_assert_cmpuint (gs_device_counters ().builds, ==, before.builds);
  if (source && target) {
    g_assert_true (gs_queue_download (queue, out->host.data, target, 0, out->host.size, NULL));
    g_assert_true (gs_queue_download (queue, after, target, out->host.size, sizeof after, NULL));
  }
  gs_queue_finish (queue, &error);
  g_assert_no_error (error);
  g_assert_cmpmem (after, sizeof after, guard, sizeof guard);
}

/* One level of 8 bits, or two with conversion, a cubic warp or coordinates past 8192. */
static double
tolerance (const GsPassConfig *config, int c)
{
  const GsFrameDesc *in = &config->in, *out = &config->out;
  gboolean converts = in->format->model != out->format->model ||
      in->format->components[0].depth != out->format->components[0].depth ||
      in->colour.matrix != out->colour.matrix || in->colour.full_range != out->colour.full_range;
  gboolean hard = config->map != GS_MAP_RESIZE &&
      (config->method == GS_METHOD_BICUBIC || MAX (in->width, in->height) > 8192);

  if (config->map == GS_MAP_RESIZE && config->method == GS_METHOD_NEAREST && !converts)
    return 0;
  return (converts || hard ? 2 : 1) * gs_component_max (&out->format->components[c]) / 255.0;
}

/* Where the picture jumps, a warp may take either side within 1/64 of a pixel. */
static gboolean
is_across_a_jump (const GsPassConfig *config, const GsGeometry *geometry, const GsFrame *in, int c,
    int x, int y, int got)
{
  gboolean nearest = config->method == GS_METHOD_NEAREST;
  int steps = nearest ? 8 : 2;
  double reach = nearest ? 1.0 / 64 : 1.0 / 1024;

  if (config->map == GS_MAP_RESIZE || !(nearest || config->edges >= GS_EDGES_WRAP))
    return FALSE;
  for (int i = 0; i < (steps + 1) * (steps + 1); i++) {
    double nudge[2] = { reach * (2.0 * (i % (steps + 1)) / steps - 1),
      reach * (2.0 * (i / (steps + 1)) / steps - 1) };
    if (fabs (round (gs_reference_sample (config, in, geometry, c, x, y, nudge)) - got) <=
        tolerance (config, c))
      return TRUE;
  }
  return FALSE;
}

char *
find_fault (const GsPassConfig *config, const GsGeometry *geometry, const GsFrame *in,
    const GsFrame *out, int step)
{
  const GsFrameDesc *desc = &config->out;

  for (int c = 0; c < GS_MAX_COMPONENTS; c++) {
    const GsComponent *component = &desc->format->components[c];
    if (!component->depth || (c == GS_ALPHA && desc->format->alpha_is_padding))
      continue;
    for (int y = 0; y < gs_subsampled (desc->height, component->shift_y); y += step) {
      for (int x = y / step % step; x < gs_subsampled (desc->width, component->shift_x);
           x += step) {
        double expected = gs_reference_sample (config, in, geometry, c, x, y, NULL);
        int got = gs_reference_read (desc, out, c, x, y);
        if (fabs (round (expected) - got) > tolerance (config, c) &&
            !is_across_a_jump (config, geometry, in, c, x, y, got)) {
          return g_strdup_printf ("%s %dx%d to %s %dx%d, map %d, method %d, edges %d: component %d "
                                  "at %d,%d is %d, not %g",
              config->in.format->name, config->in.width, config->in.height, desc->format->name,
              desc->width, desc->height, config->map, config->method, config->edges, c, x, y, got,
              expected);
        }
      }
    }
  }
  return NULL;
}

/* Copies the rows of @picture into @bytes, which is laid out like it. */
static void
copy_rows (guint8 *bytes, const Picture *picture)
{
  const GsFrameDesc *desc = &picture->desc;

  for (guint p = 0; p < desc->format->n_planes; p++) {
    for (int y = 0; y < gs_format_plane_rows (desc->format, p, desc->height); y++) {
      const guint8 *row = gs_plane_row (&picture->frame.planes[p], y);
      memcpy (bytes + (row - picture->host.data), row,
          gs_format_row_bytes (desc->format, p, desc->width));
    }
  }
}

void
judge_pass (GsDevice *device, GsPass *pass, const GsPassConfig *config, const GsGeometry *geometry,
    Layout layout)
{
  g_autoptr (Picture) in = picture_new (&config->in, layout);
  g_autoptr (Picture) out = picture_new (&config->out, layout);
  g_autofree guint8 *before = g_memdup2 (out->host.data, out->host.size);

  run_pass (device, pass, in, out, geometry);
  g_autofree char *fault = find_fault (config, geometry, &in->frame, &out->frame, 1);
  g_assert_cmpstr (fault, ==, NULL);
  copy_rows (before, out);
  g_assert_cmpmem (out->host.data, out->host.size, before, out->host.size);
}
