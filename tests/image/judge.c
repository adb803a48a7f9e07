#include "judge.h"

#include <math.h>
#include <string.h>

#include "base/isa.h"
#include "support/support.h"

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
picture_write (Picture *picture, int c, int x, int y, int code)
{
  const GsComponent *component = &picture->desc.format->components[c];
  guint16 word = code << component->bit_shift;

  memcpy (gs_plane_row (&picture->frame.planes[component->plane], y) + x * component->step +
          component->offset,
      &word, gs_component_bytes (component));
}

static gboolean
has_component (const GsFormat *format, int c)
{
  return c == GS_ALPHA ? gs_format_has_alpha (format) : format->components[c].depth > 0;
}

void
picture_paint (Picture *picture, int x, int y, guint32 argb)
{
  const GsFormat *format = picture->desc.format;
  double codes[GS_MAX_COMPONENTS];

  gs_colour_encode (format, &picture->desc.colour, argb, codes);
  for (int c = 0; c < GS_MAX_COMPONENTS; c++) {
    const GsComponent *component = &format->components[c];
    if (has_component (format, c))
      picture_write (
          picture, c, x >> component->shift_x, y >> component->shift_y, lround (codes[c]));
  }
}

void
assert_pixel (const Picture *picture, int x, int y, guint32 argb, int allowed)
{
  const GsFormat *format = picture->desc.format;
  double codes[GS_MAX_COMPONENTS];

  gs_colour_encode (format, &picture->desc.colour, argb, codes);
  for (int c = 0; c < GS_MAX_COMPONENTS; c++) {
    const GsComponent *component = &format->components[c];
    if (!has_component (format, c))
      continue;
    int got = gs_reference_read (
        &picture->desc, &picture->frame, c, x >> component->shift_x, y >> component->shift_y);
    if (ABS (got - lround (codes[c])) > allowed) {
      g_error ("component %d of %s at %d,%d is %d, not %g", c, format->name, x, y, got, codes[c]);
    }
  }
}

void
picture_set_alpha (Picture *picture, Alpha kind)
{
  int width = picture->desc.width, height = picture->desc.height;
  g_autoptr (GRand) noise = g_rand_new_with_seed (g_test_rand_int ());

  if (kind == ALPHA_NOISE || !gs_format_has_alpha (picture->desc.format))
    return;
  for (int y = 0; y < height; y++) {
    for (int x = 0; x < width; x++) {
      gboolean is_clear = kind == ALPHA_SPECKS
          ? g_rand_int_range (noise, 0, 300) == 0
          : kind == ALPHA_CUT_OUT && hypot (x - width / 3.0, y - height / 2.0) > width / 3.0;
      picture_write (picture, GS_ALPHA, x, y, is_clear ? 0 : 255);
    }
  }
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

static void
for_each_form (GsDevice *device, gconstpointer data)
{
  FormFunc func = (FormFunc) data;

  if (!gs_device_is_cpu (device)) {
    func (device);
    return;
  }
  for (GsIsa isa = 0; isa < GS_ISA_COUNT; isa++) {
    if (!gs_isa_supported (isa))
      continue;
    g_test_message ("instruction set: %s", gs_isa_name (isa));
    g_setenv ("GPUSEG_ISA", gs_isa_name (isa), TRUE);
    func (device);
  }
  g_unsetenv ("GPUSEG_ISA");
}

void
add_per_form (const char *path, FormFunc func)
{
  gs_test_add_per_backend (path, for_each_form, (gconstpointer) func);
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

/* Whether @got is within the tolerance, and the reference's spread, of its rounded result. */
static gboolean
is_near_reference (const GsPassConfig *config, const GsGeometry *geometry, const GsFrame *in, int c,
    int x, int y, const double nudge[2], int got)
{
  double allowed = tolerance (config, c);
  double error = fabs (round (gs_reference_sample (config, in, geometry, c, x, y, nudge)) - got);

  return !(error > allowed) ||
      error <= allowed + ceil (gs_reference_spread (config, in, geometry, c, x, y, nudge));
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
    if (is_near_reference (config, geometry, in, c, x, y, nudge, got))
      return TRUE;
  }
  return FALSE;
}

static char *
name_frame (const GsFrameDesc *desc)
{
  return g_strdup_printf ("%s %dx%d (transfer %d, primaries %d)", desc->format->name, desc->width,
      desc->height, desc->colour.transfer, desc->colour.primaries);
}

char *
find_fault (const GsPassConfig *config, const GsGeometry *geometry, const GsFrame *in,
    const GsFrame *out, int step)
{
  const GsFrameDesc *desc = &config->out;

  for (int c = 0; c < GS_MAX_COMPONENTS; c++) {
    const GsComponent *component = &desc->format->components[c];
    if (!has_component (desc->format, c))
      continue;
    for (int y = 0; y < gs_subsampled (desc->height, component->shift_y); y += step) {
      for (int x = y / step % step; x < gs_subsampled (desc->width, component->shift_x);
           x += step) {
        int got = gs_reference_read (desc, out, c, x, y);
        if (!is_near_reference (config, geometry, in, c, x, y, NULL, got) &&
            !is_across_a_jump (config, geometry, in, c, x, y, got)) {
          g_autofree char *from = name_frame (&config->in), *to = name_frame (desc);
          return g_strdup_printf (
              "%s to %s, map %d, method %d, edges %d: component %d at %d,%d is %d, not %g", from,
              to, config->map, config->method, config->edges, c, x, y, got,
              gs_reference_sample (config, in, geometry, c, x, y, NULL));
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

  picture_set_alpha (in, g_test_rand_int_range (0, N_ALPHAS));
  run_pass (device, pass, in, out, geometry);
  g_autofree char *fault = find_fault (config, geometry, &in->frame, &out->frame, 1);
  g_assert_cmpstr (fault, ==, NULL);
  copy_rows (before, out);
  g_assert_cmpmem (out->host.data, out->host.size, before, out->host.size);
}
