#include "promises/card.h"

#include "core/gpuseg.h"
#include "gst/toys.h"

#include <math.h>

/* In fractions of the frame. The margin covers two bicubic passes over a 64-pixel frame's chroma.
 */
#define BOX_HALF_WIDTH 0.2
#define BOX_HALF_HEIGHT 0.25
#define MARGIN 0.11

#define TOLERANCE 3

enum { GROUND, BOX };

const char *
gs_card_model (void)
{
  return gs_toy ("colours");
}

guint
gs_card_number (GstBuffer *buffer)
{
  return (GST_BUFFER_PTS (buffer) + GS_CARD_DURATION / 2) / GS_CARD_DURATION;
}

/* Every channel moves from one card to the next, and the colours repeat after 125. */
static void
choose_colours (guint number, int colours[2][4])
{
  const guint digits[3] = { number % 5, (number / 5 + number) % 5, (number / 25 + 2 * number) % 5 };

  for (int c = 0; c < 3; c++)
    colours[GROUND][c] = colours[BOX][c] = 15 * digits[c];
  colours[BOX][0] = 240;
  colours[GROUND][3] = colours[BOX][3] = 255;
}

static void
convert_to_yuv (int colour[4])
{
  const double luma = 0.299 * colour[0] + 0.587 * colour[1] + 0.114 * colour[2];
  const double blue = (colour[2] - luma) / 1.772, red = (colour[0] - luma) / 1.402;

  colour[0] = lround (16 + luma * 219 / 255);
  colour[1] = lround (128 + blue * 224 / 255);
  colour[2] = lround (128 + red * 224 / 255);
}

/* How far a sample lies outside the box along one axis; negative inside it. */
static double
distance (guint number, const GsCardLook *look, int axis, int index, int count)
{
  const double seen = (index + 0.5) / count - 0.5;
  const double drawn = (look->turned ? -seen : seen) / MAX (look->zoom, 1);

  return axis ? fabs (drawn) - BOX_HALF_HEIGHT
              : fabs (drawn + 0.15 + 0.05 * (number % 3)) - BOX_HALF_WIDTH;
}

/* Paints @frame, or else returns how it differs. */
static char *
visit (GstVideoFrame *frame, guint number, const GsCardLook *look, int colours[2][4], int tolerance)
{
  const gboolean paints = frame->map[0].flags & GST_MAP_WRITE;

  for (guint c = 0; c < GST_VIDEO_FRAME_N_COMPONENTS (frame); c++) {
    const int width = GST_VIDEO_FRAME_COMP_WIDTH (frame, c);
    const int height = GST_VIDEO_FRAME_COMP_HEIGHT (frame, c);
    const int step = GST_VIDEO_FRAME_COMP_PSTRIDE (frame, c);
    g_autofree double *across = g_new0 (double, width);

    for (int x = 0; x < width; x++)
      across[x] = distance (number, look, 0, x, width);
    for (int y = 0; y < height; y++) {
      const double down = distance (number, look, 1, y, height);
      guint8 *sample =
          GST_VIDEO_FRAME_COMP_DATA (frame, c) + (gsize) y * GST_VIDEO_FRAME_COMP_STRIDE (frame, c);
      for (int x = 0; x < width; x++, sample += step) {
        const double outside = MAX (across[x], down);
        const int right = colours[outside < 0 ? BOX : GROUND][c];
        if (paints)
          *sample = right;
        else if (abs (*sample - right) > tolerance && fabs (outside) > MARGIN)
          return g_strdup_printf ("card %u, %s %dx%d: component %u at (%d, %d) is %d, not %d",
              number, frame->info.finfo->name, frame->info.width, frame->info.height, c, x, y,
              *sample, right);
      }
    }
  }
  return NULL;
}

void
gs_card_paint (GstVideoFrame *frame, guint number)
{
  int colours[2][4];

  choose_colours (number, colours);
  for (int part = GROUND; part <= BOX && GST_VIDEO_INFO_IS_YUV (&frame->info); part++)
    convert_to_yuv (colours[part]);
  g_free (visit (frame, number, &(GsCardLook){ 0 }, colours, 0));
}

static char *
compare (GstBuffer *buffer, const GstVideoInfo *info, guint number, const GsCardLook *look,
    int colours[2][4], int tolerance)
{
  GstVideoFrame frame;

  if (!gst_video_frame_map (&frame, info, buffer, GST_MAP_READ))
    return g_strdup_printf ("card %u cannot be mapped", number);
  char *fault = visit (&frame, number, look, colours, tolerance);
  gst_video_frame_unmap (&frame);
  return fault;
}

static char *
judge_labels (GstBuffer *buffer, guint number, const GsCardLook *look)
{
  GstCustomMeta *meta = gst_gpuseg_mask_meta_find (buffer, NULL);
  GstVideoInfo info;

  if (!meta)
    return NULL;
  GstBuffer *labels = gst_gpuseg_mask_meta_get_labels (meta);
  const GstVideoMeta *layout = gst_buffer_get_video_meta (labels);
  double matrix[9];
  GsCardLook masked = *look;

  /* A turn that came after the segmenter moved only the matrix. */
  gst_gpuseg_mask_meta_get_matrix (meta, matrix);
  masked.turned ^= matrix[0] < 0;
  gst_video_info_set_format (&info, layout->format, layout->width, layout->height);
  return compare (labels, &info, number, &masked, (int[2][4]){ [BOX] = { 1 } }, 0);
}

char *
gs_card_judge (GstBuffer *buffer, const GstCaps *caps, guint number, const GsCardLook *look)
{
  GstVideoInfo info;
  int colours[2][4];

  if (!gst_video_info_from_caps (&info, caps) || GST_VIDEO_INFO_IS_GRAY (&info) != look->is_matte)
    return g_strdup_printf ("card %u has the wrong format", number);

  choose_colours (number, colours);
  for (int c = 0; c < 3 && look->backdrop; c++)
    colours[GROUND][c] = look->backdrop >> (16 - 8 * c) & 0xff;
  for (int part = GROUND; part <= BOX; part++) {
    if (look->is_matte)
      colours[part][0] = part == BOX ? 255 : 0;
    else if (GST_VIDEO_INFO_IS_YUV (&info))
      convert_to_yuv (colours[part]);
  }
  char *fault = compare (buffer, &info, number, look, colours, TOLERANCE + look->tolerance);
  return fault ? fault : judge_labels (buffer, number, look);
}
