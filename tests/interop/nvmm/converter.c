/* nvvidconv. It negotiates as L4T R35's does, scales and converts, but neither flips nor crops.
 *
 * It never reads or writes `colorimetry`: ordinary memory, and all that it makes, is limited-range
 * BT.601. It takes P010_10LE, but gives it only in NVMM. */
#include "mock.h"

#include <gst/base/base.h>

#define FORMATS "I420, UYVY, YUY2, YVYU, NV12, GRAY8, BGRx, RGBA, Y42B, Y444"
#define IN_NVMM GST_VIDEO_CAPS_MAKE_WITH_FEATURES ("memory:NVMM", "{ " FORMATS ", P010_10LE }") ";"
#define POOL_SIZE 4

G_DECLARE_FINAL_TYPE (GsMockConverter, gs_mock_converter, GS, MOCK_CONVERTER, GstBaseTransform)

struct _GsMockConverter {
  GstBaseTransform parent;
  gboolean block_linear;
  GsMockPort in, out;
};

G_DEFINE_TYPE (GsMockConverter, gs_mock_converter, GST_TYPE_BASE_TRANSFORM)

static gboolean
is_nvmm (const GstCaps *caps, guint index)
{
  return gst_caps_features_contains (gst_caps_get_features (caps, index), "memory:NVMM");
}

static GstCaps *
open_picture (const GstCaps *caps)
{
  GstCaps *open = gst_caps_copy (caps);

  for (guint i = 0; i < gst_caps_get_size (open); i++) {
    GstStructure *fields = gst_caps_get_structure (open, i);
    gst_structure_remove_fields (fields, "format", "colorimetry", "chroma-site", NULL);
    gst_structure_set (fields, "width", GST_TYPE_INT_RANGE, 1, G_MAXINT, "height",
        GST_TYPE_INT_RANGE, 1, G_MAXINT, NULL);
    if (gst_structure_has_field (fields, "pixel-aspect-ratio"))
      gst_structure_set (
          fields, "pixel-aspect-ratio", GST_TYPE_FRACTION_RANGE, 1, G_MAXINT, G_MAXINT, 1, NULL);
  }
  return open;
}

/* Only an answer without a filter has both kinds of memory. One for upstream has no NVMM unless the
 * filter begins with it, and where nothing is left, the filter itself is the answer. */
static GstCaps *
transform_caps (GstBaseTransform *base, GstPadDirection direction, GstCaps *caps, GstCaps *filter)
{
  g_autoptr (GstCaps) open = open_picture (caps);

  if (!filter) {
    for (int plain = 0; plain < 2 && !gst_caps_is_empty (open); plain++)
      gst_caps_append_structure_full (open, gst_structure_copy (gst_caps_get_structure (open, 0)),
          plain ? NULL : gst_caps_features_from_string ("memory:NVMM"));
    return g_steal_pointer (&open);
  }
  if (direction == GST_PAD_SRC && gst_caps_get_size (filter) && !is_nvmm (filter, 0))
    gst_caps_set_features_simple (open, NULL);
  g_autoptr (GstCaps) common = gst_caps_intersect_full (filter, open, GST_CAPS_INTERSECT_FIRST);
  return gst_caps_ref (gst_caps_is_empty (common) ? filter : common);
}

static gboolean
accept_caps (GstBaseTransform *base, GstPadDirection direction, GstCaps *caps)
{
  g_autoptr (GstCaps) all =
      gst_pad_get_pad_template_caps (direction == GST_PAD_SINK ? base->sinkpad : base->srcpad);
  return gst_caps_is_subset (caps, all);
}

/* It takes the last structure that is in NVMM, else the first. */
static GstCaps *
fixate_caps (GstBaseTransform *base, GstPadDirection direction, GstCaps *caps, GstCaps *candidates)
{
  g_autoptr (GstCaps) all = candidates;
  guint index = 0;
  GstVideoInfo from;

  for (guint i = 0; i < gst_caps_get_size (all); i++)
    index = is_nvmm (all, i) ? i : index;
  GstCaps *chosen = gst_caps_copy_nth (all, index);
  GstStructure *to = gst_caps_get_structure (chosen, 0);
  g_assert_true (gst_video_info_from_caps (&from, caps));
  gst_structure_fixate_field_string (to, "format", GST_VIDEO_INFO_NAME (&from));
  gst_structure_fixate_field_nearest_int (to, "width", from.width);
  gst_structure_fixate_field_nearest_int (to, "height", from.height);
  if (gst_structure_has_field (to, "pixel-aspect-ratio"))
    gst_structure_fixate_field_nearest_fraction (to, "pixel-aspect-ratio", from.par_n, from.par_d);
  return gst_caps_fixate (chosen);
}

static gboolean
set_caps (GstBaseTransform *base, GstCaps *in, GstCaps *out)
{
  GsMockConverter *self = GS_MOCK_CONVERTER (base);
  GstVideoInfo *from = &self->in.info, *to = &self->out.info;

  if (!gs_mock_port_read (&self->in, in) || !gs_mock_port_read (&self->out, out))
    return FALSE;
  gs_nvmm_mock_read_colours (NVBUF_COLOR_FORMAT_NV12, from);
  gs_nvmm_mock_read_colours (NVBUF_COLOR_FORMAT_NV12, to);
  gst_base_transform_set_passthrough (base,
      self->block_linear && self->in.is_nvmm == self->out.is_nvmm && from->finfo == to->finfo &&
          from->width == to->width && from->height == to->height);
  return TRUE;
}

static gboolean
decide_allocation (GstBaseTransform *base, GstQuery *query)
{
  GsMockConverter *self = GS_MOCK_CONVERTER (base);

  while (gst_query_get_n_allocation_pools (query))
    gst_query_remove_nth_allocation_pool (query, 0);
  if (self->out.is_nvmm)
    gs_nvmm_mock_set_pool (query, &self->out.info, self->block_linear, POOL_SIZE);
  return TRUE;
}

static gboolean
transform_size (GstBaseTransform *base, GstPadDirection direction, GstCaps *caps, gsize size,
    GstCaps *other_caps, gsize *other_size)
{
  *other_size = GS_MOCK_CONVERTER (base)->out.info.size;
  return TRUE;
}

static GstFlowReturn
transform (GstBaseTransform *base, GstBuffer *in, GstBuffer *out)
{
  gs_mock_convert (&GS_MOCK_CONVERTER (base)->in, in, &GS_MOCK_CONVERTER (base)->out, out);
  return GST_FLOW_OK;
}

static void
set_block_linear (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GS_MOCK_CONVERTER (object)->block_linear = g_value_get_boolean (value);
}

static void
gs_mock_converter_class_init (GsMockConverterClass *klass)
{
  GstBaseTransformClass *base = GST_BASE_TRANSFORM_CLASS (klass);

  gs_mock_describe (GST_ELEMENT_CLASS (klass), "Filter/Converter/Video/Scaler",
      IN_NVMM GST_VIDEO_CAPS_MAKE ("{ " FORMATS ", P010_10LE }"),
      IN_NVMM GST_VIDEO_CAPS_MAKE ("{ " FORMATS " }"));
  G_OBJECT_CLASS (klass)->set_property = set_block_linear;
  g_object_class_install_property (G_OBJECT_CLASS (klass), 1,
      g_param_spec_boolean ("bl-output", NULL, NULL, TRUE, G_PARAM_WRITABLE | G_PARAM_CONSTRUCT));
  base->transform_caps = transform_caps;
  base->accept_caps = accept_caps;
  base->fixate_caps = fixate_caps;
  base->set_caps = set_caps;
  base->decide_allocation = decide_allocation;
  base->transform_size = transform_size;
  base->transform = transform;
}

static void
gs_mock_converter_init (GsMockConverter *self)
{
}
